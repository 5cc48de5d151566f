package turn

import "github.com/usher/usher/agents"

// Lesson is something that the local router has learned from a turn.
type Lesson struct {
	ID int64 `json:"id"`
	agents.Case
	// By is ByModel for the routing model's decision, or ByUser for a correction.
	By Decider `json:"by"`
	// Sure is the agent of whom the local router was sure at the time, if any:
	// for a correction, the one that had an example with these words.
	Sure    string `json:"sure,omitempty"`
	Session string `json:"session"`
	Turn    int    `json:"turn"`
	// Vector is the message's, from the sentence encoder with the ID Encoder.
	Vector  []float32 `json:"-"`
	Encoder string    `json:"-"`
}

// Overrules reports whether the lesson says that the local router was wrong.
func (l Lesson) Overrules() bool { return l.By == ByUser || l.Sure != "" && l.Sure != l.Agents[0] }

// Scope says whose lessons are meant.
type Scope struct {
	Owner string
	// Team is the team's folder, or "" for one that has none.
	Team string
	// Version is a hash of the routing prompt, the roster and the descriptions,
	// and Prompt is one of the routing prompt alone.
	Version, Prompt string
}

// Learning is how far the learning in a scope has come. It changes whenever the lessons do.
type Learning struct {
	Lessons int
	Last    int64
	// Messages counts the stored messages that have vectors.
	Messages int
	// Edited is set if this version of the team came with, or after, an edit of the routing prompt.
	Edited bool
}

// StoredMessage is a turn's or a lesson's message, on its way to having a vector.
type StoredMessage struct {
	// ID is the lesson's if OfLesson is set, and otherwise the store's own for the turn.
	ID       int64
	OfLesson bool
	Text     string
	Vector   []float32
}
