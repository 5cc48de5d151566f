// Package tools holds what specialists can do, and the guard around every call.
package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools/clock"
)

// Caller is who a turn is for. It travels in the context, where no model can set it.
type Caller struct {
	User string
	// Now reads the clock in the user's zone.
	Now func() time.Time
	// Agents, if not nil, are the only agents and teams that the user reaches, by path.
	Agents []string
	// Operator may read anyone's sessions and decide their pending calls, those reserved for operators too.
	Operator bool
	// Shared says that many people may stand behind User, so that nothing lasting is kept for it.
	Shared bool
}

// LocalUser is who the command line works as, unless told otherwise.
const LocalUser = "local"

// Local reports whether the caller is the person at this machine, or a program that names no users.
func (c Caller) Local() bool { return !c.Shared && (c.User == "" || c.User == LocalUser) }

// SharedMark follows the user's name in the [Caller.Owner] of a shared caller. No token's user can have it.
const SharedMark = "\t(shared)"

// Owner is the name under which the caller's sessions are kept. A shared caller's are
// kept apart from their user's, who could otherwise read what all the people behind it have said.
func (c Caller) Owner() string {
	if c.Shared {
		return c.User + SharedMark
	}
	return c.User
}

type callerKey struct{}

// WithCaller returns a context whose turns and tools work for c.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns the context's caller, by default a nameless user on the local clock.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	if c.Now == nil {
		zone, _ := clock.LocalZone() // the clock's tools report a zone that cannot be read
		c.Now = func() time.Time { return time.Now().In(zone) }
	}
	return c
}

// Names lists the names of tools.
func Names(tools []ai.Tool) []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name()
	}
	return names
}

// A Set is tools that are known only once their server has been asked.
type Set interface {
	// Name is how a team's file writes it.
	Name() string
	Tools(ctx context.Context) ([]ai.Tool, error)
}

// A Server has tools under one name: it is an [MCPServer] or an [API].
type Server interface {
	// Set returns the tools that a pattern stands for: one name, or with * in it several.
	Set(pattern string) Set
	// Expect notes a pattern, as server/tool, that approvals refer to. If the server has no such tool, none of its tools is offered.
	Expect(pattern string)
	Close()
}

// Find returns the offered tool of a name, or an error that a model can act on.
func Find(offered []ai.Tool, name string) (ai.Tool, error) {
	at := slices.Index(Names(offered), name)
	if at < 0 {
		return nil, fmt.Errorf("there is no tool %q (%s)", name, text.Hint(name, Names(offered)))
	}
	return offered[at], nil
}

// Run is [Call] for a caller that wants only the text.
func Run(ctx context.Context, tool ai.Tool, call ai.ToolRequest, hooks ...*ai.Hooks) (string, error) {
	output, err := Call(ctx, tool, call, hooks...)
	return output.Text, err
}

// Call makes a call inside the hooks of any middleware. Whatever goes wrong, a
// panic too, is an error that the model can act on.
func Call(ctx context.Context, tool ai.Tool, call ai.ToolRequest, hooks ...*ai.Hooks) (output Output, err error) {
	call.Input, err = argumentsFor(tool, call.Input)
	if err != nil {
		return Output{}, err
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s crashed: %v", call.Name, r)
		}
	}()
	run := func(ctx context.Context, p *ai.ToolParams) (*ai.MultipartToolResponse, error) {
		return runTool(ctx, p.Tool, p.Request.Input)
	}
	for _, h := range slices.Backward(hooks) {
		if next := run; h.WrapTool != nil {
			run = func(ctx context.Context, p *ai.ToolParams) (*ai.MultipartToolResponse, error) {
				return h.WrapTool(ctx, p, next)
			}
		}
	}
	result, err := run(ctx, &ai.ToolParams{Request: &call, Tool: tool})
	if interrupted, _ := ai.IsToolInterruptError(err); interrupted {
		return Output{}, errors.New("the call was interrupted to ask the user something, which cannot be passed on; ask in your answer")
	} else if err != nil { // the model knows which tool it called
		if _, why, invalid := strings.Cut(err.Error(), "data did not match expected schema:"); invalid {
			return Output{}, fmt.Errorf("the arguments do not fit: %s", text.Line(why, 500))
		}
		return Output{}, errors.New(strings.TrimPrefix(err.Error(), "error calling tool "+call.Name+": "))
	}
	return outputOf(result)
}
