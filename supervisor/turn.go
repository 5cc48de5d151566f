package supervisor

import (
	"github.com/usher/usher/internal/crash"
	"github.com/usher/usher/supervisor/internal/handoff"

	"context"
	"fmt"
	"maps"

	"github.com/firebase/genkit/go/core/tracing"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/internal/delegate"
	"github.com/usher/usher/supervisor/internal/session"
	"github.com/usher/usher/supervisor/internal/specialist"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// take is one turn, whichever door it has come through. It returns the turn's error, and the record is t's.
func (s *Supervisor) take(ctx context.Context, t openTurn) error {
	request := routingRequest(t)
	work := s.specialistTurn(t)
	delegation := delegate.New(t.router, request, s.specialists, work)
	request.Likely = delegation.Speculate

	s.specialists.StopWarming()
	endSummary := s.summarizer.During(ctx, t.Past, t.Meter)

	for _, reply := range t.Conversation.Replies() {
		t.Emit(reply)
	}
	ending := survive(ctx, func(ctx context.Context) turn.Ending {
		if t.HandedTo != "" {
			return handoff.PassOn(t.Turn) // a person has the conversation
		}
		decision := t.router.Route(ctx, request) // who answers, and why
		return delegation.Run(ctx, decision)     // they answer, straight to the user
	})
	endSummary(&ending)
	ending.Notification = handoff.Notification(t.Turn, s.Team(), ending.HandedTo)
	err := t.Commit(ctx, ending) // stored before the turn is called done
	if !t.Saved {
		return err
	}
	s.summarizer.Later(ctx, t.Past, t.Conversation) // this and the rest are never on the user's time
	if ending.Notification != nil {
		s.webhooks.Added()
	}
	t.router.RetrainLater(ctx, t.Record)
	s.specialists.WarmLater(ctx, work, t.Record)
	return err
}

// survive makes a panic the failure of one turn, which is then stored like any other.
func survive(ctx context.Context, answer func(context.Context) turn.Ending) (ending turn.Ending) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // after a panic, agents may still be at work
	err := crash.Guard("the turn", func() error {
		ending = answer(ctx)
		return nil
	})
	if err != nil {
		return turn.Ending{Status: turn.Failed, FinishReason: "failed", Err: err}
	}
	return ending
}

// openTurn is a turn that holds its session, with the router of the team as its user knows it.
type openTurn struct {
	*session.Turn
	router *routing.Router
	// unattended is set if nobody can be asked for approval.
	unattended bool
}

// open checks a message, waits for its session and loads it. The turn must then be given to [Supervisor.run].
func (s *Supervisor) open(ctx context.Context, request session.Request) (openTurn, error) {
	target, err := s.sessions.Resolve(ctx, request)
	if err != nil {
		return openTurn{}, err
	}
	router, err := s.router.Load().For(target.Caller)
	if err != nil {
		return openTurn{}, err
	}
	t, err := s.sessions.Open(ctx, target, router.Team(), router.Scope(target.Caller.Owner()))
	return openTurn{Turn: t, router: router, unattended: request.Message.Unattended}, err
}

// run takes an open turn in a span of its own, and frees its session.
func (s *Supervisor) run(ctx context.Context, t openTurn) error {
	defer t.Close()
	type outline struct {
		Agents []string    `json:"agents"`
		Route  turn.Route  `json:"route"`
		Text   string      `json:"text"`
		Status turn.Status `json:"status"`
	}
	record := t.Record
	span := &tracing.SpanMetadata{Name: "turn", Type: "flowStep", Metadata: map[string]string{"usher:session": record.Session}}
	_, err := tracing.RunInNewSpan(t.Context(ctx), span, text.Clip(record.Input, 4000), func(ctx context.Context, _ string) (outline, error) {
		err := s.take(ctx, t)
		maps.Copy(span.Metadata, map[string]string{
			"usher:agent":        record.Agent(),
			"usher:route":        string(record.Route.By),
			"usher:status":       string(record.Status),
			"usher:inputTokens":  fmt.Sprint(record.Usage.InputTokens),
			"usher:outputTokens": fmt.Sprint(record.Usage.OutputTokens),
		})
		return outline{Agents: record.Agents(), Route: record.Route, Text: record.Text(), Status: record.Status}, err
	})
	return err
}

func routingRequest(t openTurn) routing.Request {
	return routing.Request{
		Message:       t.Record.Input,
		Conversation:  t.Conversation,
		Attachments:   t.Record.Attachments,
		ClientHistory: t.Client != nil,
		Named:         t.Named,
		Corrects:      t.Corrects,
		Retry:         t.Retry,
		Paused:        t.Paused,
		Meter:         t.Meter,
		Emit:          t.Emit,
	}
}

func (s *Supervisor) specialistTurn(t openTurn) *specialist.Turn {
	return &specialist.Turn{
		Team:           t.router.Team(),
		Session:        t.Tools,
		Input:          t.Record.Input,
		Conversation:   t.Conversation,
		Past:           t.Past,
		Facts:          t.Facts,
		Library:        t.router.Library(),
		Attachments:    t.Attachments(),
		Client:         t.Client,
		Schema:         t.Schema,
		CanHandOff:     s.webhooks.Queue != nil && t.Client == nil,
		Meter:          t.Meter,
		Claims:         t.Claims,
		Unattended:     t.unattended,
		Decider:        t.Decider.User,
		OffersHandBack: s.config.Router != RouteModel,
	}
}
