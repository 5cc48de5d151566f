package routing_test

import (
	"context"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

const pasted = "The clocks went forward at 2am on Sunday, and what time the ferry left is still disputed. The harbour master's log gives 6:40, " +
	"while two passengers remember seven. An inquiry will hear them on 12 May, and is expected to take three days. The company has declined to comment on the matter."

func builtin(t testing.TB) routing.Roster {
	team, err := agents.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	return routing.RosterOf(team)
}

func after(agent, answer string) turn.Conversation {
	return turn.Conversation{Turns: []turn.Exchange{{Turn: 1, Input: "x", Answers: []turn.Answer{{Agent: agent, Text: answer}}}}}
}

func TestTheBuiltInTeamsGuesses(t *testing.T) {
	local := routing.Train(builtin(t), "")
	none := turn.Conversation{}
	for _, c := range []struct {
		message string
		before  turn.Conversation
		want    string
	}{
		{"what's the time in Reykjavik?", none, "time"},
		{"how long should I bake salmon?", none, "general"},
		{"and in Quito?", after("time", "It is noon."), "time"},
		{"yes, Monday", after("general", "Shall I pick a day?"), "general"},
		{"a little shorter", after("summarizer", "In brief."), "summarizer"},
		{"write me a limerick about a goat", after("time", "It is noon."), "general"},
		{"Please summarize this:\n" + pasted, none, "summarizer"},
		{pasted + "\n\nSum that up in a line.", none, "summarizer"},
		{pasted + " Can you translate this into French?", none, "general"},
		{"Proofread this: " + pasted, none, "general"},
		{pasted, none, "summarizer"},
		{"7 times 8", none, "general"},
		{"what does tl;dr mean?", none, "general"},
		{"don't summarize, just proofread: the the ferry leave at 6", none, "general"},
		{"tl;dr: the ferry was late again and nobody knows why", none, "summarizer"},
		{"summarize this: we meet in Tokyo at 3pm on Friday", none, "summarizer"},
		{"quick question: what time is it in Quito?", none, "time"},
		{"9am PT to ET", none, "time"},
		{"when can London and Denver meet?", none, "time"},
		{"my knee hurts when I climb stairs", after("time", "It is noon. Can I help you with something else?"), "general"},
		{"ideas for a rainy day with children", after("summarizer", "Kurz gesagt. Kann ich sonst noch helfen?"), "general"},
		{"next Saturday at 4pm", after("general", "When is the party?"), "general"},
		{"summarize our chat", after("general", "What breed is your dog?"), "summarizer"},
		{"what time is it in Cairo and write a poem about the sea", none, "time general"},
	} {
		if g := local.Route(c.message, c.before); strings.Join(routing.AgentsOf(g.Choices()), " ") != c.want {
			t.Errorf("%.50q…%q: %v, want %s", c.message, routing.Instruction(c.message), g.Scores, c.want)
		}
	}
}

func TestItKnowsWhenItDoesNotKnow(t *testing.T) {
	local := routing.Train(builtin(t), "")
	for _, message := range []string{"Сколько сейчас времени в Москве?", "paljonko kello on Turussa", "今何時ですか", "xqzv jjkw", "what time is it in Lima? Also, summarize our chat."} {
		if g := local.Route(message, after("general", "Hello.")); g.Sure {
			t.Errorf("sure of %q: %v", message, g.Scores)
		}
	}
	few := routing.Roster{Default: "general", Members: []routing.Member{{"general", "The rest"}, {"billing", "Refunds"}}}
	for _, input := range []string{"refund my order", "refund my ticket", "refund my money"} {
		few.Cases = append(few.Cases, agents.Case{Input: input, Agents: agents.Labels{"billing"}})
	}
	local = routing.Train(few, "")
	if g := local.Route("refund my order now", turn.Conversation{}); g.Sure || g.Agent() != "billing" {
		t.Errorf("with three examples: %+v", g)
	}
	if g := local.Route("Refund my order!", turn.Conversation{}); !g.Sure {
		t.Errorf("an example's own words: %+v", g)
	}
}

// bagOfWords stands in for the encoder.
type bagOfWords struct{ calls atomic.Int32 }

func (*bagOfWords) ID() string { return "bag" }

func (b *bagOfWords) Encode(text string) []float32 {
	b.calls.Add(1)
	vector := make([]float32, 64)
	for _, word := range append(strings.Fields(text), "") {
		vector[crc32.ChecksumIEEE([]byte(word))%64]++
	}
	return vek32.DivNumber(vector, vek32.Norm(vector))
}

func TestTheCacheFollowsContent(t *testing.T) {
	dir := t.TempDir()
	roster := builtin(t)
	route := func(cache string) ([]turn.Score, int32) {
		encoder := new(bagOfWords)
		local, err := routing.Train(roster, routing.Cache(cache)).WithEncoder(context.Background(), encoder, routing.Cache(cache), func(_, _ int) {})
		if err != nil {
			t.Fatal(err)
		}
		encoded := encoder.calls.Load()
		return local.Route("zeppelin hangar doors", turn.Conversation{}).Scores, encoded
	}
	check := func(what string, wantEncoded int32) {
		want, all := route("")
		if wantEncoded < 0 {
			wantEncoded = all
		}
		if got, encoded := route(dir); !cmp.Equal(got, want) || encoded != wantEncoded {
			t.Errorf("%s: %v after encoding %d texts, want %v after %d", what, got, encoded, want, wantEncoded)
		}
	}
	check("cold", -1)
	check("warm", 0)
	roster.Cases = append(roster.Cases, agents.Case{Input: "zeppelin hangar", Agents: agents.Labels{"time"}})
	check("edited", 1)
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		if err := os.Truncate(file, 5000); err != nil {
			t.Fatal(err)
		}
	}
	check("damaged", -1)
}

func BenchmarkWords(b *testing.B) {
	local := routing.Train(builtin(b), "")
	for b.Loop() {
		local.Route("Could you move my booking to the following Tuesday?", after("general", "Done."))
	}
}

func TestAnAnswerIsToldFromAFreshRequestInTheTeamsLanguage(t *testing.T) {
	roster := routing.Roster{Default: "reisen", Members: []routing.Member{{"reisen", "Reisen"}, {"rechnung", "Rechnungen"}}}
	for thing := range strings.FieldsSeq("Januar Februar März April Mai Juni Juli August") {
		roster.Cases = append(roster.Cases,
			agents.Case{Input: "ich suche einen Flug im " + thing, Agents: agents.Labels{"reisen"}},
			agents.Case{Input: "schick mir die Rechnung für " + thing, Agents: agents.Labels{"rechnung"}})
	}
	local := routing.Train(roster, "")
	for _, c := range [][3]string{
		{"Wohin möchten Sie fliegen?", "nach Valencia mit meiner Schwester", "reisen"},
		{"Wohin möchten Sie fliegen?", "schick mir bitte die letzte Rechnung", "rechnung"},
		{"Gebucht. Darf es sonst noch etwas sein?", "die Rechnung für Oktober fehlt mir noch", "rechnung"},
	} {
		if g := local.Route(c[1], after("reisen", c[0])); g.Agent() != c[2] {
			t.Errorf("%s %s: %v", c[0], c[1], g.Scores)
		}
	}
}

// None of these sentences is among the phrases that the router learns from, and Welsh and Swahili are not among their languages.
func TestTheInstructionIsFoundInAnyLanguage(t *testing.T) {
	for instruction, text := range map[string]string{
		"Kürze den Bericht auf drei Zeilen.":    "Die Fähre legte am Sonntag später ab als geplant. Der Hafenmeister nennt dafür den Nebel als Grund. ",
		"Fais-moi une synthèse de ce courriel.": "Le ferry est parti en retard dimanche. Selon le capitaine du port, le brouillard en est la cause. ",
		"Перескажи это в двух словах.":          "Паром отошёл в воскресенье позже обычного. Начальник порта объясняет это туманом. ",
		"请把这篇报道缩短。":                             "渡轮周日晚点出发。港务长认为原因是大雾。",
		"Alli di grynhoi hwn?":                  "Gadawodd y fferi yn hwyr ddydd Sul. Niwl oedd y rheswm yn ôl yr harbwrfeistr. ",
		"Unaweza kufupisha habari hii?":         "Kivuko kiliondoka kwa kuchelewa Jumapili. Mkuu wa bandari alilaumu ukungu. ",
	} {
		paste := strings.Repeat(text, 6)
		for _, message := range []string{instruction + "\n\n" + paste, paste + "\n\n" + instruction, instruction + " " + paste, paste + instruction} {
			if got := strings.TrimSpace(routing.Instruction(message)); got != instruction {
				t.Errorf("%.30q…: %q, want %q", message, got, instruction)
			}
		}
		if got := routing.Instruction(paste); got != "" {
			t.Errorf("a bare paste has the instruction %q", got)
		}
	}
	if typed := strings.Repeat("почему паром опоздал ", 10); routing.Pasted(typed) {
		t.Errorf("%d letters of Russian count as a paste", len([]rune(typed)))
	}
}

func TestARecapIsToldFromATextInAnyLanguage(t *testing.T) {
	const rest = ": the ferry left late on Sunday, and nobody has yet said why that was"
	for request, want := range map[string]bool{
		"summarize this": true, "fasse das kurz zusammen": true, "résume cet article": true,
		"sum up our conversation": false, "fasse unser Gespräch kurz zusammen": false, "перескажи наш разговор коротко": false,
	} {
		if routing.BringsText(request+rest) != want {
			t.Errorf("%q: want %v", request, want)
		}
	}
}
