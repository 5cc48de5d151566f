package routing

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models/encoder"
	"github.com/usher/usher/supervisor/turn"
)

// thesaurus is an encoder that gives synonyms the same token vector. Its sentence vectors say nothing.
type thesaurus struct{}

func (thesaurus) ID() string              { return "thesaurus" }
func (thesaurus) Reads(string) bool       { return true }
func (thesaurus) Multilingual() bool      { return false }
func (thesaurus) Encode(string) []float32 { return []float32{1, 0} }

func (e thesaurus) EncodeInDetail(text string) encoder.Detail {
	detail := encoder.Detail{Means: [][]float32{e.Encode(text)}}
	synonyms := strings.NewReplacer("bicycle", "bike", "invoice", "bill")
	for word := range strings.FieldsSeq(text) {
		random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(synonyms.Replace(word)))), 1))
		vector := make([]float32, 64)
		for i := range vector {
			vector[i] = float32(random.NormFloat64())
		}
		detail.Tokens = append(detail.Tokens, encoder.Token{ID: int(crc32.ChecksumIEEE([]byte(word))), Vector: vector})
	}
	return detail
}

// shop has n examples for each agent.
func shop(n int) *agents.Team {
	team := &agents.Team{Default: "repairs", Agents: []agents.Agent{{Name: "repairs", Description: "One."}, {Name: "billing", Description: "Two."}}}
	for i := range n {
		team.Cases = append(team.Cases,
			agents.Case{Input: fmt.Sprint("look at my bike ", i), Agents: agents.Labels{"repairs"}},
			agents.Case{Input: fmt.Sprint("look at my bill ", i), Agents: agents.Labels{"billing"}})
	}
	return team
}

func withThesaurus(t *testing.T, team *agents.Team, cache Cache) *Local {
	l, err := Train(RosterOf(team), cache).WithEncoder(t.Context(), thesaurus{}, cache, func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestOneTellingTokenDecides(t *testing.T) {
	cache := Cache(t.TempDir())
	trained := withThesaurus(t, shop(8), cache)
	cached := withThesaurus(t, shop(8), cache)
	for message, want := range map[string]string{"please look over the bicycle today": "repairs", "please look over the invoice today": "billing"} {
		guess := trained.Route(message, turn.Conversation{})
		if guess.Agent() != want {
			t.Errorf("%q: %v, want %s", message, guess.Scores, want)
		}
		if diff := cmp.Diff(guess.Scores, cached.Route(message, turn.Conversation{}).Scores); diff != "" {
			t.Errorf("%q (-trained +cached):\n%s", message, diff)
		}
	}
	if guess := trained.Route("", turn.Conversation{}); guess.Sure || !(guess.Scores[0].Confidence > 0) {
		t.Errorf("a message without tokens: %+v", guess)
	}
}

func TestALargeTeamHasNoTokenModel(t *testing.T) {
	if withThesaurus(t, shop(1000), "").meaning.tokens != nil {
		t.Error("it has one")
	}
}

func TestWeightsStayBoundedWhenMatchesAreNoKernel(t *testing.T) {
	l := &Local{agents: []string{"a", "b"}}
	weights := l.fitRidge([]example{{class: 0}, {class: 1}}, [][]float32{{1, 3}, {3, 1}})
	if diff := cmp.Diff([][]float32{{2, -2}, {-2, 2}}, weights); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
