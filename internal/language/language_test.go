package language

import (
	"slices"
	"strings"
	"testing"
)

func TestForeign(t *testing.T) {
	const english = "where is my parcel|I was charged twice for the lamp|can you send a new invoice|the app will not start on my phone|"
	const german = "wo ist mein Paket|mir wurde zweimal etwas abgebucht|bitte schicken Sie eine neue Rechnung|die App startet nicht mehr|"
	for texts, want := range map[string]bool{
		"":                       false,
		english:                  false,
		"billing.|travel.|meta.": false,
		"refund|invoice copy|payment declined|VAT number|cancel subscription|password reset|delivery status|SSO login|API quota": false,
		"kubectl rollout nginx|terraform plan fails|grafana dashboard|postgres replica lag|jira ticket|vpn certificate":          false,
		"Restaurants, cuisine, reservations, menus.|Visas, hotels, taxis, excursions.|Finance, pensions, investments.":           false,
		german: true,
		strings.Repeat(english, 6) + strings.Repeat(german, 3):                                                 true,
		strings.Repeat(english, 40) + german:                                                                   false,
		"Facturas, reembolsos y formas de pago.|Todo lo que no cubre ningún otro agente.":                      true,
		"Factures, remboursements et moyens de paiement.|Tout ce qui ne concerne aucun autre agent.":           true,
		"waar is mijn pakket|ik heb twee keer betaald|kunt u een nieuwe factuur sturen|de app start niet meer": true,
		"kargom nerede|kartımdan iki kez para çekildi|faturamı gönderir misiniz":                               true,
		"退款和发票|其他问题":                                                                                           true,
		"Возвраты и счета|Всё остальное":                                                                       true,
	} {
		if got := Foreign(slices.Collect(strings.SplitSeq(texts, "|"))); got != want {
			t.Errorf("%.80q: %v", texts, got)
		}
	}
}

func TestLocale(t *testing.T) {
	t.Setenv("LC_ALL", "")
	t.Setenv("LC_MESSAGES", "")
	for locale, foreign := range map[string]bool{"": false, "C": false, "C.UTF-8": false, "POSIX": false, "en_GB.UTF-8": false, "UTF-8": false, "de_DE@euro": true, "zh_CN.UTF-8": true} {
		t.Setenv("LANG", locale)
		if (Locale() != "") != foreign {
			t.Errorf("%q: %q", locale, Locale())
		}
	}
}
