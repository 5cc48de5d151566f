package llm

import (
	"cmp"
	"context"
	"errors"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Writer returns the way to make calls whose replies no user sees. With mostTokens, a reply
// that was cut off is an error. With 0, it is used as far as it goes.
func (c *Client) Writer(name string, meter *turn.Meter, parent *turn.Step, mostTokens int, sources history.Sources) history.Writer {
	return func(ctx context.Context, instructions, message string) (string, error) {
		m, err := c.Open(ctx, name)
		if err != nil {
			return "", err
		}
		call := Call{Model: name, Sources: sources, Settings: model.Settings{Reasoning: model.ReasonLeast}, Request: history.Request{Instructions: instructions, Message: message}}
		if m.Small() { // it may ramble, and larger models may count their thinking against a limit
			call.Settings.MaxOutputTokens = cmp.Or(mostTokens, 300)
		}
		reply, err := c.Do(ctx, meter, parent, call)
		switch {
		case err != nil:
			return "", err
		case text.Blank(reply.Text):
			return "", errors.New("the reply had no text")
		case mostTokens > 0 && reply.CutReason() != "":
			return "", errors.New("the reply was cut off")
		}
		return reply.Text, nil
	}
}

// Guided returns the call that asks a model for one tool call as JSON, after worked examples.
func Guided(name string, guide tools.Guide) Call {
	const longestCall = 120
	call := Call{
		Model:    name,
		Schema:   guide.Schema(),
		Settings: model.Settings{Temperature: new(0.0), MaxOutputTokens: longestCall, Reasoning: model.ReasonLeast},
		Request:  history.Request{Instructions: guide.Instructions, Message: guide.Message},
	}
	for _, example := range guide.Examples {
		call.Request.Examples = append(call.Request.Examples, history.Example(example))
	}
	return call
}
