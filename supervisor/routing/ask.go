package routing

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// worthSpeculating is the confidence from which a guess is right often enough to start its agent before the model has decided.
const worthSpeculating = 0.65

// askModelOrFallBack has the routing model decide. The default agent gets a
// message that the model did not place, unless it would only fail in the same way.
func (q query) askModelOrFallBack(ctx context.Context, d *Decision) error {
	l := d.level
	if q.Likely != nil && q.mode == ModeAuto && !d.guess.Several && d.guess.Scores[0].Confidence >= worthSpeculating {
		q.Likely(ctx, l.prefix+d.guess.Agent(), d.task)
	}
	err := q.askModel(ctx, d)
	fallback := Choice{Agent: l.team.DefaultName()}
	switch {
	case err != nil && !l.defaultCovers(err):
		return err
	case err != nil:
		d.covered = err
		d.choose(turn.Route{By: turn.ByFallback, Reason: "routing failed: " + err.Error()}, fallback)
	case len(d.Choices) == 0:
		d.choose(turn.Route{By: turn.ByFallback, Reason: "the routing model chose no agent"}, fallback)
	}
	if !slices.Contains(q.remaining(l), d.Choices[0].Agent) { // the default agent has handed it back
		d.choose(d.Route, Choice{Agent: d.guess.Agent()})
	}
	return nil
}

// defaultCovers reports whether the default agent may succeed where the routing call has failed.
func (l *level) defaultCovers(err error) bool {
	a := l.team.DefaultAgent()
	elsewhere := l.config.Models.Name(a.Model) != l.config.Models.Name(l.team.Model) || a.Fallback != "" || !a.UsesModel()
	e, ofModel := errors.AsType[*model.Error](err)
	return ofModel && (e.Kind == model.Blank || e.Kind == model.Rejected || elsewhere)
}

// askModel gives the decision the routing model's choices, of which there may be none.
func (q query) askModel(ctx context.Context, d *Decision) error {
	l := d.level
	step := &turn.Step{Kind: turn.RouteStep, Name: string(turn.ByModel), Start: q.Meter.Now()}
	d.Steps = append(d.Steps, step)
	defer q.Meter.Finish(step)
	if err := q.Meter.TakeStep(); err != nil {
		return err
	}
	m, err := l.config.Models.Open(ctx, l.team.Model)
	if err != nil {
		return err
	}
	call := q.routingCall(d, m.Profile)
	key := l.replyKey(m, call)
	if d.loadReply(key) {
		return nil
	}
	call.Emit = q.Emit
	call.Thread = &d.thread
	call.Sources = history.Sources{Input: q.Message, Turns: q.Conversation.Turns, Withheld: q.ClientHistory}
	reply, err := l.config.Models.Do(ctx, q.Meter, step, call)
	d.usage = step.Spent()
	if err != nil {
		return err
	}
	if call.Schema != nil {
		readGuided(reply)
	}
	d.Reply = reply.Message
	d.Choices = Choices(reply.Calls, l.team.Names(), l.team.DefaultName())
	if len(d.Choices) > 0 {
		d.Route = d.Choices[0].Route
	}
	d.saveReply(key)
	return nil
}

// routingCall offers the specialists to the routing model as tools, or to a small model as a choice after worked examples.
func (q query) routingCall(d *Decision, profile model.Profile) llm.Call {
	l := d.level
	among := q.remaining(l)
	if profile.ForcesCalls() {
		return llm.Guided(l.team.Model, l.local.words().Guide(among, q.messageFor(d), q.conversationFor(d)))
	}
	offered := slices.DeleteFunc(slices.Clone(l.tools), func(t *ai.ToolDefinition) bool {
		return !slices.ContainsFunc(among, func(name string) bool { return agents.ToolName(name) == t.Name })
	})
	settings := l.team.Settings
	settings.Reasoning = cmp.Or(settings.Reasoning, model.ReasonLeast)
	tail, message := Tail(q.conversationFor(d), q.messageFor(d))
	var attached []string
	for _, a := range q.Attachments {
		attached = append(attached, fmt.Sprintf("[attached: %s (%s)]", a.Name, a.Format))
	}
	return llm.Call{Model: l.team.Model, Settings: settings, Request: history.Request{
		Tools:        offered,
		Instructions: Prompt(l.team.Routing, l.team.DefaultName()),
		Conversation: tail,
		Message:      message,
		After:        strings.Join(attached, "\n"),
		Work:         d.Work,
	}}
}

// readGuided reads a small model's reply as the tool call that it stands for.
func readGuided(reply *model.Reply) {
	if call, err := (tools.Guide{}).Read(reply.Text); err == nil {
		reply.Calls = []*ai.ToolRequest{call}
	}
}

// replyKey is a hash of the exact request, or "" if replies are not cached.
func (l *level) replyKey(m *llm.Model, call llm.Call) string {
	if !l.config.CacheReplies {
		return ""
	}
	exact := jsonvalue.String([]any{m.Key, call.Settings, call.Request, l.team.DefaultName()})
	return fmt.Sprintf("%x", sha256.Sum256([]byte(exact)))
}

func (d *Decision) loadReply(key string) bool {
	if key == "" {
		return false
	}
	saved, found := d.level.config.Cache.loadReply(key)
	if !found {
		return false
	}
	var choices []Choice
	for _, agent := range saved.Agents {
		choices = append(choices, Choice{Agent: agent})
	}
	d.choose(saved.Route, choices...)
	d.usage = saved.Usage
	d.cached = true
	return true
}

func (d *Decision) saveReply(key string) {
	saved := savedReply{Route: d.Route, Usage: d.usage}
	for _, c := range d.Choices {
		if c.Task != "" && d.level.inner[c.Agent] != nil { // the team routes by its task, which is text that no cache may hold
			return
		}
		saved.Agents = append(saved.Agents, c.Agent)
	}
	if key != "" {
		d.level.config.Cache.saveReply(key, saved)
	}
}
