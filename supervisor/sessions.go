package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/internal/specialist"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Locate returns the ID and the owner of a session that the caller may read. Any other is [turn.ErrNotFound].
func (s *Supervisor) Locate(ctx context.Context, in *Session) (id, owner string, err error) {
	return s.sessions.Locate(ctx, in)
}

// Conversation returns the summary and the latest turns that a session's next turn will start from.
func (s *Supervisor) Conversation(ctx context.Context, in *Session) (turn.Conversation, error) {
	return s.sessions.Conversation(ctx, in)
}

// State returns the host's state for a session, after its latest turn.
func State[T any](ctx context.Context, s *Supervisor, in *Session) (T, error) {
	state, err := s.sessions.State(ctx, in)
	if err != nil {
		return *new(T), err
	}
	return turn.StateIn[T](state.Custom.Data)
}

// WarmUp has a local server load the default agent's model and read the start of the session's next
// request, in the background. It opens [Config.Model], and does no more without [Config.Warm].
func (s *Supervisor) WarmUp(ctx context.Context, in *Session) {
	conversation, errConversation := s.sessions.Conversation(ctx, in)
	facts, errFacts := s.sessions.Facts(ctx)
	_, errModel := s.models.Open(ctx, "")
	if cmp.Or(errConversation, errFacts, errModel) == nil { // the turn will meet any fault
		s.specialists.WarmFirst(ctx, &specialist.Turn{Team: s.Team(), Session: new(tools.Session), Conversation: conversation, Facts: facts})
	}
}

// Context returns the default agent's budget, and how it would be spent on the
// session's next turn, before the message and what is recalled for it.
func (s *Supervisor) Context(ctx context.Context, in *Session) (history.Budget, turn.View, error) {
	conversation, errConversation := s.sessions.Conversation(ctx, in)
	facts, errFacts := s.sessions.Facts(ctx)
	if err := cmp.Or(errConversation, errFacts); err != nil {
		return history.Budget{}, turn.View{}, err
	}
	return s.specialists.NextView(ctx, s.Team(), conversation, facts)
}

// Compact summarizes all but the last turns of a stored session now. It returns
// the newest summary, which covers less if the backlog was too long for one go.
func (s *Supervisor) Compact(ctx context.Context, in *Session) (turn.Summary, error) {
	transcript, err := s.sessions.Transcript("compacting")
	if err != nil || s.summarizer.Off() {
		return turn.Summary{}, errors.New("compacting needs a store, and the history mode summarize")
	}
	if _, _, err := s.Locate(ctx, in); in.ID != "" && err != nil {
		return turn.Summary{}, err
	}
	return s.summarizer.Compact(ctx, s.sessions.StoredPast(transcript, in.ID))
}

// Wait returns when the summaries under way are stored, and webhooks have had a few seconds to take
// their hand-offs, or when ctx ends. Its error says what is left for later, and nothing is lost by that.
func (s *Supervisor) Wait(ctx context.Context) error {
	s.vectors.Wait(ctx)
	return errors.Join(s.webhooks.Wait(ctx), s.summarizer.Wait(ctx))
}

// PrepareRecall returns when every turn of a stored session has its vector, or says why recall goes by words alone.
// It is optional: the vectors are otherwise made in the background, once turns have left the view.
func (s *Supervisor) PrepareRecall(ctx context.Context, in *Session) error {
	transcript, err := s.sessions.Transcript("recall")
	if err != nil {
		return err
	}
	id, _, err := s.Locate(ctx, in)
	if err != nil {
		return err
	}
	return s.vectors.Embed(ctx, transcript, id)
}

// Correct teaches the router that turn n of a stored session should have gone to an agent.
func (s *Supervisor) Correct(ctx context.Context, in *Session, n int, agent string) error {
	transcript, err := s.sessions.Transcript("correcting a route")
	if err != nil {
		return err
	}
	id, owner, err := s.Locate(ctx, in)
	if err != nil {
		return err
	}
	router, err := s.router.Load().For(tools.CallerOf(ctx))
	if err != nil {
		return err
	}
	path, err := router.Team().Path(agent)
	if err != nil {
		return turn.Refusal(err.Error())
	}
	records, err := transcript.Span(ctx, id, max(n-1, 1), n)
	if err != nil {
		return err
	}
	var c turn.Conversation
	for _, r := range records {
		c.Turns = append(c.Turns, r.Exchange)
	}
	corrected := c.Last()
	if corrected.Turn != n || corrected.Input == "" {
		return fmt.Errorf("a message at turn %d was %w", n, turn.ErrNotFound)
	}
	c.Turns = c.Through(n - 1)
	lesson, err := router.Correction(tools.WithCaller(ctx, tools.Caller{User: owner}), corrected.Input, c, path)
	if err != nil {
		return err
	}
	return transcript.Teach(ctx, router.Scope(owner), records[len(records)-1].Snapshot, lesson)
}

// Erase removes a user's sessions, facts and lessons, and revokes their tokens. It needs usher's
// store, since Genkit's cannot delete, and it removes nothing while the user has a turn under way.
func (s *Supervisor) Erase(ctx context.Context, user string) error {
	if err := s.sessions.Erase(ctx, user); err != nil {
		return err
	}
	s.router.Load().Forget()
	return nil
}
