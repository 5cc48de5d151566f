package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

// Request is what one model call was sent, before any middleware of the host's.
type Request struct {
	Model    string               `json:"model"`
	Settings models.Settings      `json:"settings"`
	Tools    []*ai.ToolDefinition `json:"tools"`
	Messages []*ai.Message        `json:"messages"`
	// Schema is what the reply was held to, if anything.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Blocks are the same messages in parts, each marked with where it came from. For a model
	// that cannot call tools, they lack ToolsInText, which ends its system message.
	Blocks      history.Prompt `json:"blocks"`
	ToolsInText string         `json:"tools_in_text,omitempty"`
}

// setup is the part of a request that stays the same from turn to turn, and so is a blob of its own.
type setup struct {
	Settings models.Settings      `json:"settings,omitzero"`
	Tools    []*ai.ToolDefinition `json:"tools,omitempty"`
	Schema   json.RawMessage      `json:"schema,omitempty"`
	Prompted bool                 `json:"prompted,omitempty"`
}

// layout is the blob that a [turn.View] names.
type layout struct {
	Setup string         `json:"setup"`
	Parts history.Layout `json:"parts"`
}

func (r *run) sources(c turn.Conversation) history.Sources {
	return history.Sources{Input: r.record.Input, Turns: c.Turns, Withheld: r.message.Brought != nil}
}

// layOut puts a call's request in blobs, by reference, and returns the hash to start from.
func layOut(c call, prompt history.Prompt, prompted bool, blobs *turn.Blobs) string {
	put := func(v any) string {
		data, _ := json.Marshal(v) // it has been sent
		return blobs.Put(string(data))
	}
	c.sources.Quotes = c.request.Quotes
	s := setup{Settings: c.settings, Tools: c.request.Tools, Prompted: prompted}
	if c.schema != nil {
		s.Schema, _ = json.Marshal(c.schema)
	}
	return put(layout{put(s), prompt.Layout(c.sources, blobs)})
}

// Archive is what [Rebuild] needs of usher's store.
type Archive interface {
	Blob(ctx context.Context, session, hash string) (string, error)
	Turns(ctx context.Context, session string, numbers []int) ([]turn.Exchange, error)
}

// Rebuild returns the request of one of [turn.Calls] of a turn on its session's path. It needs neither the team nor a model.
func Rebuild(ctx context.Context, archive Archive, r *turn.Record, call *turn.Step) (*Request, error) {
	if call.View.Layout == "" {
		return nil, errors.New("the call's request was not recorded")
	}
	blob := func(hash string) (string, error) { return archive.Blob(ctx, r.Session, hash) }
	read := func(hash string, into any) error {
		text, err := blob(hash)
		return cmp.Or(err, json.Unmarshal([]byte(text), into))
	}
	var l layout
	var s setup
	if err := cmp.Or(read(call.View.Layout, &l), read(l.Setup, &s)); err != nil {
		return nil, fmt.Errorf("the call's request: %w", err)
	}
	turns, err := archive.Turns(ctx, r.Session, l.Parts.Turns())
	if err != nil {
		return nil, err
	}
	sources := history.Sources{Input: r.Input, Turns: turns}
	turn.Walk(r.Steps, func(parent *turn.Step) {
		if slices.Contains(parent.Steps, call) {
			sources.Steps = parent.Steps
		}
	})
	request := &Request{Model: call.Name, Settings: s.Settings, Schema: s.Schema}
	if request.Blocks, err = l.Parts.Rebuild(sources, blob); err != nil {
		return nil, err
	}
	request.Messages, request.Tools = models.AsSent(request.Blocks.Messages(), s.Tools, s.Prompted)
	if s.Prompted {
		request.ToolsInText = models.ToolsInText(s.Tools)
	}
	return request, nil
}
