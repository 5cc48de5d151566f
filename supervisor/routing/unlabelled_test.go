package routing

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/turn"
)

// compass encodes a text that ends in a number as the direction of so many degrees.
type compass struct{}

func (compass) ID() string { return "compass" }

func (compass) Encode(text string) []float32 {
	_, last, _ := strings.CutLast(text, " ")
	degrees, err := strconv.ParseFloat(last, 64)
	if err != nil {
		return []float32{0, 0, 1}
	}
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	return []float32{float32(cos), float32(sin), 0}
}

func compassRouter(t *testing.T, modelWritten bool) *Local {
	roster := Roster{Default: "east", Members: []Member{{Name: "east"}, {Name: "west"}}}
	for i := range 8 {
		for agent, degrees := range map[string]int{"east": -4, "west": 176} {
			roster.Cases = append(roster.Cases, agents.Case{Input: fmt.Sprint("steer to ", degrees+i), Agents: agents.Labels{agent}, ModelWritten: modelWritten})
		}
	}
	slices.SortFunc(roster.Cases, func(a, b agents.Case) int { return strings.Compare(a.Input, b.Input) })
	l, err := Train(roster, "").WithEncoder(t.Context(), compass{}, "", func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestUnlabelledMessagesLeadFromAnExampleToAMessage(t *testing.T) {
	l := compassRouter(t, false)
	const between = "steer to 89"
	for want, from := range map[string]float64{"east": 70, "west": 110} {
		var vectors [][]float32
		for i := range fewestMessages {
			vectors = append(vectors, compass{}.Encode(fmt.Sprint("to ", from+float64(i)/100)))
		}
		if got := l.WithMessages(vectors).Route(between, turn.Conversation{}).Agent(); got != want {
			t.Errorf("beside messages at %v degrees it goes to %s, want %s", from, got, want)
		}
	}
}

func TestModelWrittenExamplesNeedMoreConfidence(t *testing.T) {
	own := compassRouter(t, false)
	drafted := compassRouter(t, true)
	if own.threshold() != DefaultThreshold || drafted.threshold() < 0.9 {
		t.Errorf("the thresholds are %v and %v", own.threshold(), drafted.threshold())
	}
	drafted.roster.Threshold = 0.7
	if drafted.threshold() != 0.7 {
		t.Errorf("the team's own threshold has become %v", drafted.threshold())
	}
}

func TestLessonsFromTheModelNeedMoreConfidence(t *testing.T) {
	l := compassRouter(t, false)
	l.roster.Trust = 1
	lesson := turn.Lesson{Input: "go to 170", Agents: agents.Labels{"west"}, By: turn.ByUser}
	corrected := l.taught([]turn.Lesson{lesson}).threshold()
	lesson.By = turn.ByModel
	taught := l.taught([]turn.Lesson{lesson}).threshold()
	if corrected != DefaultThreshold || taught <= corrected {
		t.Errorf("the threshold is %v after a correction, and %v after the model's lesson", corrected, taught)
	}
}
