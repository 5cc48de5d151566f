package routing

import (
	"strings"
	"testing"
)

func TestADescriptionsSubjects(t *testing.T) {
	for description, want := range map[string]string{
		"Refunds, invoices and payment methods.":                    "Refunds|invoices|payment methods",
		"Cards: limits, lost or stolen cards. Not for loans, fees.": "Cards|limits|lost|stolen cards",
		"Versand, Retouren und Garantie, aber keine Rechnungen":     "Versand|Retouren|Garantie",
		"退款、发票、付款方式。":                                               "退款|发票|付款方式",
		"Notes, notices and nodes in v1.2":                          "Notes|notices|nodes in v1.2",
		"Anything that no other agent covers.":                      "",
	} {
		if got := strings.Join(Subjects(description), "|"); got != want {
			t.Errorf("%q: %s, want %s", description, got, want)
		}
	}
}

func TestARecapIsToldFromASummaryOfAFile(t *testing.T) {
	for request, want := range map[string]bool{
		"please recap our chat": true, "what have we discussed?": true, "fasse das Gespräch kurz zusammen": true,
		"please summarize that PDF": false, "summarize this": false, "what are the report's main points?": false,
	} {
		if AsksForRecap(request) != want {
			t.Errorf("%q: want %v", request, want)
		}
	}
}
