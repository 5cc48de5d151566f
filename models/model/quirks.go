package model

import (
	"slices"
	"strings"
	"sync"
)

// The quirks that are found in replies. The others are the names of refused [Option]s.
const (
	cannotCallTools = "cannot call tools"
	// A chat template may end with <think>, so that a reply starts in the middle of the model's reasoning.
	startsInThought = "starts in thought"
	startsInAnswer  = "starts in the answer"
)

// Quirks are what a model has turned out to refuse or to need. They are safe for concurrent use.
type Quirks struct {
	mu    sync.Mutex
	names []string
	// notices are what the user has yet to be told.
	notices []string
}

// String lists the quirks in the form that Restore reads.
func (q *Quirks) String() string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return strings.Join(slices.Sorted(slices.Values(q.names)), ";")
}

// Restore adds the quirks that an earlier process found.
func (q *Quirks) Restore(listed string) {
	for name := range strings.FieldsFuncSeq(listed, func(r rune) bool { return r == ';' }) {
		q.add(name, "")
	}
}

// TakeNotices returns what the user has yet to be told. Each notice is returned once.
func (q *Quirks) TakeNotices() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	notices := q.notices
	q.notices = nil
	return notices
}

func (q *Quirks) has(name string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Contains(q.names, name)
}

// add notes a quirk, and if it is new, any notice for the user.
func (q *Quirks) add(name, notice string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if slices.Contains(q.names, name) {
		return
	}
	q.names = append(q.names, name)
	if notice != "" {
		q.notices = append(q.notices, notice)
	}
}

func (q *Quirks) remove(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.names = slices.DeleteFunc(q.names, func(n string) bool { return n == name })
}
