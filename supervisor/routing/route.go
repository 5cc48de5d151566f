package routing

import (
	"cmp"
	"context"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Request is a message that is to be routed. The context's caller is whose lessons count.
type Request struct {
	Message      string
	Conversation turn.Conversation
	// Attachments came with the message. The routing model is told their names.
	Attachments []tools.Attachment
	// ClientHistory says that the conversation is a client's own, which seldom tells who answered, and must not be stored.
	ClientHistory bool
	// Named is the path of the agent that the user has chosen, if any, and Corrects says that the router should learn that.
	Named    string
	Corrects bool
	// Retry is whom the message went to before, if it is being sent again.
	Retry turn.Retry
	// HandedBack are the agents that have returned the message, and are not to be chosen again.
	HandedBack []string
	// Paused is set if the turn goes on from a pause. It keeps the decision that it had.
	Paused *turn.Record

	Meter *turn.Meter
	Emit  func(turn.Event)
	// Likely, if set, is told of the likeliest agent and its task just before the routing model is asked.
	Likely func(ctx context.Context, path, task string)

	// wordsOnly leaves out the encoder and the user's lessons, for a guess that must cost nothing.
	wordsOnly bool
}

// Route decides who answers, down through any nested teams. In each, the user
// decides if they have named someone, else the local router if it is sure, else the model.
func (r *Router) Route(ctx context.Context, request Request) *Decision {
	if paused := request.Paused; paused != nil {
		d := r.top.resumed(paused.Pause, "")
		d.Route = paused.Route
		d.Steps = paused.Steps
		return d
	}
	return r.attributed(ctx, request).decide(ctx, r.top, "")
}

// Continue gives the routing model the results of a decision's calls, and returns its next decision. One with no choices ends the work.
func (r *Router) Continue(ctx context.Context, request Request, last *Decision, results *ai.Message) *Decision {
	request.Likely = nil
	q := r.attributed(ctx, request)
	d := &Decision{level: last.level, task: last.task, Work: append(slices.Clip(last.Work), last.Reply, results), thread: last.thread}
	d.Err = q.askModel(ctx, d)
	q.descend(ctx, d)
	return d
}

// query is a request under way in a mode.
type query struct {
	Request
	mode Mode
}

// attributed says who gave the latest answers, by their present names. It guesses
// that for a client's history, since a follow-up goes to whoever spoke last.
func (r *Router) attributed(ctx context.Context, request Request) query {
	request.Conversation = request.Conversation.Renamed(r.speaker, 2*Turns)
	request.Retry.Agent = r.Team().Current(request.Retry.Agent)
	if !request.ClientHistory {
		return query{Request: request, mode: r.mode}
	}
	turns := request.Conversation.Turns
	for i := max(0, len(turns)-Turns); i < len(turns); i++ {
		_, unknown := r.Team().Path(turns[i].Agent())
		if unknown == nil || turns[i].Answers == nil {
			continue
		}
		earlier := r.outsideTurn(turns[i].Input, turn.Conversation{Turns: turns[:i]})
		earlier.wordsOnly = true
		agent := r.In(ModeLocal).Route(ctx, earlier).Agents()[0]
		turns[i].Answers = []turn.Answer{{Agent: agent, Text: turns[i].Text()}}
	}
	return query{Request: request, mode: r.mode}
}

// speaker returns the agent that an earlier answer counts as. A person's counts as the default
// agent's, or the thanks that follow their release would go straight back to them.
func (r *Router) speaker(path string) string {
	if r.Team().HumanAt(path) != nil {
		return r.Team().DefaultName()
	}
	return r.Team().Current(path)
}

// outsideTurn returns a request that no user is waiting on.
func (r *Router) outsideTurn(message string, c turn.Conversation) Request {
	return Request{Message: message, Conversation: c, Meter: turn.NewMeter(r.top.config.MaxTokens), Emit: func(turn.Event) {}}
}

// decide returns the decision of a team and of the nested teams that it chooses. Task is the team's part of the message, or "" for all.
func (q query) decide(ctx context.Context, l *level, task string) *Decision {
	d := &Decision{level: l, task: task}
	d.Err = q.choose(ctx, d)
	if d.Err != nil {
		return d
	}
	d.Route.Team = l.local.scope.Version
	d.Route.RunnersUp = d.guess.RunnersUp(d.Choices[0].Agent)
	d.Choices[0].Route = d.Route
	d.Lesson = q.lesson(ctx, d)
	q.descend(ctx, d)
	if first := d.Choices[0].Inner; first != nil && first.Lesson != nil {
		d.Lesson = first.Lesson // the deeper one names the whole path
	}
	return d
}

func (q query) descend(ctx context.Context, d *Decision) {
	for i, c := range d.Choices {
		if inner := d.level.inner[c.Agent]; inner != nil {
			d.Choices[i].Inner = q.decide(ctx, inner, cmp.Or(c.Task, d.task))
		}
	}
}

// choose makes the choices among one team's own members.
func (q query) choose(ctx context.Context, d *Decision) error {
	l := d.level
	named := agents.Member(l.prefix, q.Named)
	retried := agents.Member(l.prefix, q.Retry.Agent)
	switch {
	case named != "" && !q.Corrects:
		d.choose(turn.Route{By: turn.ByUser, Confidence: 1, Reason: "the user named it"}, Choice{Agent: named})
		return nil
	case retried != "" && q.HandedBack == nil:
		d.choose(turn.Route{By: q.Retry.By, Reason: "the message went to it the first time"}, Choice{Agent: retried})
		return nil
	}
	if err := q.guess(ctx, d); err != nil {
		return err
	}
	switch {
	case named != "":
		d.choose(turn.Route{By: turn.ByUser, Confidence: 1, Reason: "the user corrected the route", Corrected: true}, Choice{Agent: named})
	case len(q.remaining(l)) > 1 && q.mode.asksModel(ctx, l, d.guess):
		return q.askModelOrFallBack(ctx, d)
	default:
		q.tellUnusedPrompt(ctx, l)
		d.choose(d.guess.Route(), d.guess.Choices()...)
	}
	return nil
}

// messageFor and conversationFor are what a decision's team routes by.
func (q query) messageFor(d *Decision) string { return cmp.Or(d.task, q.Message) }

func (q query) conversationFor(d *Decision) turn.Conversation {
	return q.Conversation.Within(d.level.prefix, Turns)
}

// guess gives the decision the local router's opinion, unless that is not wanted.
func (q query) guess(ctx context.Context, d *Decision) (err error) {
	l := d.level
	switch {
	case len(l.team.Agents) == 1:
		d.guess = Only(l.team.Agents[0].Name)
	case q.mode == ModeModel:
		return nil
	case q.wordsOnly:
		d.guess = l.local.words().Route(q.messageFor(d), q.conversationFor(d))
	default:
		step := &turn.Step{Kind: turn.RouteStep, Name: string(turn.ByLocal), Start: q.Meter.Now()}
		d.Steps = append(d.Steps, step)
		d.guess, err = l.local.guess(ctx, q.messageFor(d), q.conversationFor(d))
		if err == nil && l.documents != nil && !d.guess.decided {
			d.guess, err = l.weighDocuments(ctx, d.guess, QueryOf(q.messageFor(d), q.Conversation, q.Meter.Start))
		}
		q.Meter.Finish(step)
	}
	if q.HandedBack != nil {
		d.guess = d.guess.Among(q.remaining(l))
	}
	return err
}

// remaining lists a team's members that have not handed the message back. A nested team remains while any of its agents does.
func (q query) remaining(l *level) []string {
	return slices.DeleteFunc(l.team.Names(), func(name string) bool {
		inner := l.inner[name]
		return slices.Contains(q.HandedBack, l.prefix+name) || inner != nil && len(q.remaining(inner)) == 0
	})
}

// asksModel reports whether a team's routing model decides, given the local router's guess.
func (m Mode) asksModel(ctx context.Context, l *level, guess Guess) bool {
	switch {
	case len(l.team.Agents) == 1 || m == ModeLocal:
		return false
	case m == ModeModel:
		return true
	}
	return !guess.Sure && l.modelRoutes(ctx)
}

// modelRoutes reports whether the routing model is good enough to judge. A fault in opening it is left for the call to report.
func (l *level) modelRoutes(ctx context.Context) bool {
	m, err := l.config.Models.Open(ctx, l.team.Model)
	return err != nil || m.Routes()
}

func (q query) tellUnusedPrompt(ctx context.Context, l *level) {
	if q.mode == ModeAuto && l.team.Routing != "" && !l.modelRoutes(ctx) && !l.toldUnused.Swap(true) {
		notice := l.config.Models.Name(l.team.Model) + " routes badly, so the local router decides and the routing prompt is unused; --router model uses it"
		q.Emit(turn.Event{Kind: turn.Notice, Text: notice})
	}
}

// lesson returns what a decision teaches, with agents under their whole paths. That is nil unless
// it is a plain choice of one agent, by the user or a model that is worth learning from.
func (q query) lesson(ctx context.Context, d *Decision) *turn.Lesson {
	plain := len(d.Choices) == 1
	handedBack := q.HandedBack != nil && plain && d.Route.By != turn.ByUser
	byModel := d.Route.By == turn.ByModel && q.Retry.Agent == "" && plain && !d.WantsBack() && d.level.modelRoutes(ctx)
	if q.ClientHistory || tools.CallerOf(ctx).Shared || !d.Route.Corrected && !handedBack && !byModel {
		return nil
	}
	by := turn.ByModel
	if d.Route.Corrected {
		by = turn.ByUser
	}
	lesson := d.guess.Lesson(q.messageFor(d), q.Conversation, d.level.prefix+d.Choices[0].Agent, by)
	switch {
	case handedBack: // the lesson overrules the router's first choice, on the word of the model that returned the message
		lesson.Sure = q.HandedBack[0]
	case lesson.Sure != "":
		lesson.Sure = d.level.prefix + lesson.Sure
	}
	return lesson
}

// Correction returns the lesson that a message should have gone to the agent at a path.
func (r *Router) Correction(ctx context.Context, message string, c turn.Conversation, path string) (*turn.Lesson, error) {
	request := r.outsideTurn(message, c)
	request.Named = path
	request.Corrects = true
	d := r.In(ModeLocal).Route(ctx, request)
	return d.Lesson, d.failure()
}
