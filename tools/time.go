package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/tools/clock"
)

// Time returns current_time, convert_time, shift_date, date_difference, clock_changes, public_holidays and shared_hours.
func Time() []ai.Tool {
	return []ai.Tool{
		newClockTool[clock.Current]("The time and date now."),
		newClockTool[clock.Convert]("A time in one place as the time in another, or their clocks' difference on a date."),
		newClockTool[clock.Shift]("The date, weekday and week that words mean, or the date at a distance from it."),
		newClockTool[clock.Difference]("How long it is between two dates or times."),
		newClockTool[clock.Change]("When daylight saving starts and ends."),
		newClockTool[clock.Holidays]("A country's public holidays."),
		newClockTool[clock.Meeting]("The working hours that places share."),
	}
}

// clockTool is one of the tools of [Time].
type clockTool struct {
	ai.Tool
	form Form
	// parse reads a call's arguments.
	parse func(input any) (clock.Query, error)
}

func newClockTool[Q clock.Query](description string) ai.Tool {
	var query Q
	t := &clockTool{form: Form{Tool: query.Tool()}}
	for field := range reflect.TypeFor[Q]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		t.form.Arguments = append(t.form.Arguments, name)
	}
	t.Tool = ai.NewTool(query.Tool(), description, func(ctx *ai.ToolContext, q Q) (string, error) {
		return q.Answer(questionOf(ctx).User())
	})
	t.parse = func(input any) (clock.Query, error) {
		var q Q
		data, _ := json.Marshal(input) // it came from JSON
		err := json.Unmarshal(data, &q)
		return q, err
	}
	return t
}

func isClock(tool ai.Tool) bool {
	_, ok := tool.(*clockTool)
	return ok
}

type questionKey struct{}

// WithQuestion returns a context whose clock tools know what the user has asked, and where they have said that they are.
func WithQuestion(ctx context.Context, q clock.Question) context.Context {
	return context.WithValue(ctx, questionKey{}, q)
}

func questionOf(ctx context.Context) clock.Question {
	q, _ := ctx.Value(questionKey{}).(clock.Question)
	q.Now = CallerOf(ctx).Now()
	return q
}

// ReadAhead returns the call that answers the turn's whole message, if one of the offered
// tools can tell that without a model. Making it first saves a round trip.
func ReadAhead(ctx context.Context, offered []ai.Tool) (*ai.ToolRequest, bool) {
	if !slices.ContainsFunc(offered, isClock) {
		return nil, false
	}
	query, ok := questionOf(ctx).ReadAhead()
	if !ok {
		return nil, false
	}
	tool, err := Find(offered, query.Tool())
	return &ai.ToolRequest{Name: query.Tool(), Input: query}, err == nil && isClock(tool)
}

// DateNote tells a model the user's date.
func DateNote(ctx context.Context) string {
	return CallerOf(ctx).Now().Format("Today is Monday 2 January 2006.")
}

// ClockNote tells the time to a model that has clock tools. For any other it is "".
func ClockNote(ctx context.Context, offered []ai.Tool) string {
	if !slices.ContainsFunc(offered, isClock) {
		return ""
	}
	return questionOf(ctx).Readings()
}

// OnlyClocks reports whether all the offered tools are the clock's, whose results are whole answers.
func OnlyClocks(offered []ai.Tool) bool {
	return len(offered) > 0 && !slices.ContainsFunc(offered, func(t ai.Tool) bool { return !isClock(t) })
}

// ClockGuide returns the guide to one call of the offered clock tools, for the turn's message.
func ClockGuide(ctx context.Context, offered []ai.Tool) Guide {
	q := questionOf(ctx)
	g := Guide{Instructions: clock.Instructions, Message: q.Prompt(), Forms: []Form{{Tool: NoTool}}}
	for _, e := range q.Examples() {
		g.Examples = append(g.Examples, Example{Message: e.Question, Reply: e.Call})
	}
	possible := q.Tools()
	byName := map[string]*clockTool{}
	for _, tool := range offered {
		t, ok := tool.(*clockTool)
		if !ok {
			continue
		}
		byName[t.Name()] = t
		if slices.Contains(possible, t.Name()) {
			g.Forms = append(g.Forms, t.form)
		}
	}
	g.Check = func(call *ai.ToolRequest) error {
		tool := byName[call.Name]
		if tool == nil {
			return fmt.Errorf("there is no tool %q", call.Name)
		}
		query, err := tool.parse(call.Input)
		if err != nil {
			return err
		}
		return q.Check(query)
	}
	return g
}
