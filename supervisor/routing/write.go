package routing

import (
	"context"
	"strings"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/turn"
)

// Write makes one model call outside any conversation, for tuning. The name "" is the default model.
func (r *Router) Write(ctx context.Context, name, instructions, message string) (string, error) {
	reply, err := r.call(ctx, llm.Call{Model: name, Request: history.Request{Instructions: instructions, Message: message}})
	if err != nil {
		return "", err
	}
	return reply.Text, nil
}

// WriteList has the default model write a varied list, which should take fewer than so many tokens. It returns whole lines only.
func (r *Router) WriteList(ctx context.Context, instructions, message string, tokens int) (string, error) {
	m, err := r.top.config.Models.Open(ctx, "")
	if err != nil {
		return "", err
	}
	call := llm.Call{Request: history.Request{Instructions: instructions, Message: message}}
	call.Settings.Reasoning = model.ReasonLeast
	if m.Small() { // at its usual temperature it repeats itself, and it does not always stop
		call.Settings.Temperature = new(0.7)
		call.Settings.MaxOutputTokens = tokens
	}
	reply, err := r.call(ctx, call)
	if err != nil {
		return "", err
	}
	if reply.CutReason() != "" {
		return reply.Text[:strings.LastIndexByte(reply.Text, '\n')+1], nil
	}
	return reply.Text, nil
}

// WritesInTurn reports whether the default model's server takes one request at a time, so that others would only wait until they time out.
func (r *Router) WritesInTurn(ctx context.Context) bool {
	m, err := r.top.config.Models.Open(ctx, "")
	return err == nil && m.Serial
}

func (r *Router) call(ctx context.Context, call llm.Call) (*model.Reply, error) {
	return r.top.config.Models.Do(ctx, turn.NewMeter(r.top.config.MaxTokens), new(turn.Step), call)
}
