package routing

import (
	"cmp"
	_ "embed"
	"math"
	"slices"
	"strings"

	"github.com/usher/usher/supervisor/turn"
)

// followUps are model-written messages that mean nothing without the turn
// before. One that starts with "?" answers a question.
//
//go:embed followups.txt
var followUps string

// Local routes in process, by a linear classifier over words. It is safe for concurrent use.
type Local struct {
	agents     []string
	fallback   string
	vocabulary vocabulary
	model      linear
}

// Train learns from the members' descriptions and the roster's cases.
func Train(r Roster) *Local {
	l := &Local{fallback: r.Default}
	var samples []sample
	var lessons []lesson
	add := func(s sample, class int) {
		samples = append(samples, s)
		lessons = append(lessons, lesson{class: class, stays: class < len(l.agents) && s.last == l.agents[class]})
	}
	for i, m := range r.Members {
		l.agents = append(l.agents, m.Name)
		add(sample{instruction: m.Name + " " + m.Description}, i)
	}
	for _, c := range r.Cases {
		conversation, _ := c.Conversation() // the loader has checked it
		if class := slices.Index(l.agents, c.Agents[0]); class >= 0 && len(c.Agents) == 1 {
			add(sampleOf(c.Input, conversation), class)
		}
	}
	for line := range strings.Lines(followUps) {
		said, asked := strings.CutPrefix(strings.TrimSpace(line), "?")
		add(sample{instruction: said, asked: asked}, len(l.agents))
	}

	texts := make([][]term, len(samples))
	for i, s := range samples {
		texts[i] = termsOf(s.instruction)
	}
	l.vocabulary = newVocabulary(texts)
	for i, s := range samples {
		lessons[i].features, _ = l.vocabulary.vector(s, texts[i])
	}
	balance(lessons, len(l.agents)+1)
	l.model = fit(lessons, l.vocabulary.size(), len(l.agents)+1)
	return l
}

// balance weighs lessons so that having more examples counts for little.
func balance(lessons []lesson, classes int) {
	counts := make([]float64, classes)
	for _, l := range lessons {
		counts[l.class]++
	}
	mean := float64(len(lessons)) / float64(classes)
	for i, l := range lessons {
		lessons[i].weight = float32(min(2, math.Sqrt(mean/counts[l.class])))
	}
}

// Score is how likely an agent is to be the right one.
type Score struct {
	Agent      string  `json:"agent"`
	Confidence float64 `json:"confidence"`
}

// Guess is the local router's opinion.
type Guess struct {
	// Scores has every agent, the likeliest first.
	Scores []Score
	// Sure is whether the guess can stand without the model.
	Sure   bool
	Reason string
}

// Agent is the best guess.
func (g Guess) Agent() string { return g.Scores[0].Agent }

// Route is the guess as a turn records it.
func (g Guess) Route() turn.Route {
	return turn.Route{By: turn.ByLocal, Confidence: math.Round(g.Scores[0].Confidence*1000) / 1000, Reason: g.Reason}
}

// Route guesses who should answer a message that follows c.
func (l *Local) Route(message string, c turn.Conversation) Guess {
	const sure, familiar = 0.8, 0.3
	s := sampleOf(message, c)
	scores, stay, known := l.score(s)
	g := Guess{Scores: scores, Sure: scores[0].Confidence >= sure, Reason: "it reads like the agent's examples"}
	switch {
	case known < familiar && s.instruction != "" && stay < sure:
		g.Sure, g.Reason = false, "best guess: its words are unlike any example"
	case l.several(s):
		g.Sure, g.Reason = false, "best guess: it seems to hold several requests"
	case !g.Sure:
		g.Reason = "best guess: it is near the examples of several agents"
	case stay > 0.5:
		g.Reason = "it follows up on the agent's last answer"
	}
	return g
}

// score also returns how likely the sample is a follow-up, and how much of it is in the vocabulary.
func (l *Local) score(s sample) (scores []Score, stay, known float64) {
	features, known := l.vocabulary.vector(s, termsOf(s.instruction))
	p := make([]float32, l.model.Classes)
	l.model.predict(features, p)
	if last := slices.Index(l.agents, s.last); last >= 0 {
		stay = float64(p[l.model.stay()])
		p[last] += p[l.model.stay()]
	}
	var sum float32
	for _, share := range p[:len(l.agents)] {
		sum += share
	}
	for i, agent := range l.agents {
		scores = append(scores, Score{agent, float64(p[i] / sum)})
	}
	slices.SortStableFunc(scores, func(a, b Score) int { return cmp.Compare(b.Confidence, a.Confidence) })
	return scores, stay, known
}

// several reports whether parts of the message clearly ask for different agents.
func (l *Local) several(s sample) bool {
	parts := requests(s.instruction)
	if len(parts) < 2 {
		return false
	}
	var asked []string
	for _, part := range parts {
		if scores, _, _ := l.score(sample{instruction: part}); scores[0].Confidence > 0.6 && !slices.Contains(asked, scores[0].Agent) {
			asked = append(asked, scores[0].Agent)
		}
	}
	return len(asked) > 1
}
