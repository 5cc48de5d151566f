package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

// StoredPast returns the past of a session in usher's store.
func (s *Sessions) StoredPast(transcript Transcript, id string) history.Past {
	return storedPast(s.config, transcript, id)
}

func storedPast(c Config, transcript Transcript, id string) history.Past {
	return history.Past{
		Key:     id,
		Archive: transcript,
		Turns:   storedTurns{config: c, transcript: transcript, session: id},
		Recall: func(ctx context.Context, n int, message string, now time.Time) ([]history.Quote, error) {
			return history.Recall(ctx, transcript, c.Vectors, id, n, message, now)
		},
	}
}

// storedTurns reads a session from usher's store.
type storedTurns struct {
	config     Config
	transcript Transcript
	session    string
}

func (s storedTurns) Recent(ctx context.Context) (turn.Conversation, error) {
	return s.transcript.Conversation(ctx, s.session, s.config.HistoryBytes(), s.config.Summaries)
}

func (s storedTurns) Backlog(ctx context.Context, through int) (history.Backlog, error) {
	c, snapshots, err := s.transcript.Backlog(ctx, s.session, through, s.config.HistoryBytes())
	save := func(ctx context.Context, summary turn.Summary, step turn.Step, blobs *turn.Blobs) error {
		step.Output = summary.Text
		return s.transcript.SaveSummary(ctx, snapshots[summary.Through-c.Turns[0].Turn], step, blobs.All())
	}
	return history.Backlog{Conversation: c, Save: save}, err
}

// heldTurns is a conversation that a turn holds in memory, with the summaries that are made of it.
type heldTurns struct {
	turn *Turn
	// summary is the newest that has been made, and saved, if set, is told of each.
	summary turn.Summary
	saved   func(turn.Summary)
}

func (h *heldTurns) Recent(context.Context) (turn.Conversation, error) {
	c := h.turn.Conversation
	c.Summary = cmp.Or(h.summary, c.Summary)
	return c, nil
}

func (h *heldTurns) Backlog(ctx context.Context, through int) (history.Backlog, error) {
	c, err := h.Recent(ctx)
	c.Turns = c.After(c.Summary.Through)
	c.Turns = c.Through(through)
	save := func(_ context.Context, summary turn.Summary, _ turn.Step, _ *turn.Blobs) error {
		h.summary = summary
		if h.saved != nil {
			h.saved(summary)
		}
		return nil
	}
	return history.Backlog{Conversation: c, Save: save}, err
}

// digest names a user's exact messages up to a turn.
type digest = [sha256.Size]byte

// mostClientSummaries is how many summaries of clients' histories are kept.
const mostClientSummaries = 4096

// useClientHistory puts a client's own turns in place of the session's, with the longest summary that has been made of their start.
// A new summary is kept for the client's next request to find.
func (s *Sessions) useClientHistory(t *Turn) {
	t.Conversation = turn.Conversation{Turns: slices.Clone(t.Client.Turns)}
	digests := make([]digest, len(t.Client.Turns))
	sum := sha256.Sum256([]byte(t.Caller.User))
	for i, e := range t.Client.Turns {
		t.Conversation.Turns[i].Turn = i + 1
		sum = sha256.Sum256(fmt.Appendf(sum[:], "%d %s%s", len(e.Input), e.Input, e.Text()))
		digests[i] = sum
		if summary, ok := s.summaries.Get(sum); ok {
			t.Conversation.Summary = turn.Summary{Through: i + 1, Text: summary}
		}
	}
	keep := func(summary turn.Summary) { s.summaries.Add(digests[summary.Through-1], summary.Text) }
	t.Past = history.Past{Key: t.Record.Session, Turns: &heldTurns{turn: t, saved: keep}}
	if len(digests) > 0 { // each request is a session of its own, and its first turn is what they have in common
		t.Past.Key = fmt.Sprintf("%x", digests[0])
	}
}
