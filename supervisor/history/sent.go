package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/turn"
)

// Sent is what one model call was sent, before any middleware of the host's.
type Sent struct {
	Model    string               `json:"model"`
	Settings model.Settings       `json:"settings"`
	Tools    []*ai.ToolDefinition `json:"tools"`
	Messages []*ai.Message        `json:"messages"`
	// Schema is what the reply was held to, if anything.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Blocks are the same messages in parts, each marked with where it came from. For a model
	// that cannot call tools, they lack ToolsInText, which ends its system message.
	Blocks      Prompt `json:"blocks"`
	ToolsInText string `json:"tools_in_text,omitempty"`
	// Offered are the call's tools, in whichever form the model was told of them.
	Offered []*ai.ToolDefinition `json:"-"`
}

// Setup is the part of a request that stays the same from turn to turn, and so is a blob of its own.
type Setup struct {
	Settings model.Settings       `json:"settings,omitzero"`
	Tools    []*ai.ToolDefinition `json:"tools,omitempty"`
	Schema   json.RawMessage      `json:"schema,omitempty"`
	// Prompted is set if the tools were described in the prompt.
	Prompted bool `json:"prompted,omitempty"`
}

// savedRequest is the blob that a [turn.View] names.
type savedRequest struct {
	Setup string `json:"setup"`
	Parts Layout `json:"parts"`
}

// Save puts a request in blobs, by reference to its sources, and returns the hash from which [Rebuild] starts.
func Save(setup Setup, prompt Prompt, sources Sources, blobs *turn.Blobs) string {
	saved := savedRequest{Setup: blobs.Put(jsonvalue.String(setup)), Parts: prompt.Layout(sources, blobs)}
	return blobs.Put(jsonvalue.String(saved))
}

// Archive is what [Rebuild] needs of usher's store.
type Archive interface {
	Blob(ctx context.Context, session, hash string) (string, error)
	Turns(ctx context.Context, session string, numbers []int) ([]turn.Exchange, error)
}

// Rebuild returns the request of one of [turn.Calls] of a turn on its session's path. It needs neither the team nor a model.
func Rebuild(ctx context.Context, archive Archive, r *turn.Record, call *turn.Step) (*Sent, error) {
	if call.View.Layout == "" {
		return nil, errors.New("the call's request was not recorded")
	}
	blob := func(hash string) (string, error) { return archive.Blob(ctx, r.Session, hash) }
	read := func(hash string, into any) error {
		content, err := blob(hash)
		return cmp.Or(err, jsonvalue.Decode([]byte(content), into))
	}
	var saved savedRequest
	var setup Setup
	if err := cmp.Or(read(call.View.Layout, &saved), read(saved.Setup, &setup)); err != nil {
		return nil, fmt.Errorf("the call's request: %w", err)
	}
	turns, err := archive.Turns(ctx, r.Session, saved.Parts.Turns())
	if err != nil {
		return nil, err
	}
	sources := Sources{Input: r.Input, Turns: turns}
	turn.Walk(r.Steps, func(parent *turn.Step) {
		if slices.Contains(parent.Steps, call) {
			sources.Steps = parent.Steps
		}
	})
	blocks, err := saved.Parts.Rebuild(sources, blob)
	if err != nil {
		return nil, err
	}
	sent := &Sent{Model: call.Name, Settings: setup.Settings, Schema: setup.Schema, Blocks: blocks, Offered: setup.Tools}
	sent.Messages, sent.Tools = model.AsSent(blocks.Messages(), setup.Tools, setup.Prompted)
	if setup.Prompted {
		sent.ToolsInText = model.ToolsInText(setup.Tools)
	}
	return sent, nil
}
