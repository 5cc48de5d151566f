package supervisor

import (
	"context"
	"fmt"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"
	"github.com/firebase/genkit/go/genkit"
	genkitx "github.com/firebase/genkit/go/genkit/exp"

	"github.com/usher/usher/supervisor/internal/session"
	"github.com/usher/usher/supervisor/turn"
)

// Agent returns the supervisor as a Genkit agent. [tools.WithCaller] sets the user for it too.
func (s *Supervisor) Agent() *aix.Agent[turn.State] { return s.agent }

// Transforms returns [Config.StateTransform] and [Config.StreamTransform], for a server that speaks Genkit's protocol itself.
func (s *Supervisor) Transforms() (aix.StateTransform[turn.State], aix.StreamTransform) {
	return s.config.StateTransform, s.config.StreamTransform
}

// defineAgent makes an error of the panic with which Genkit refuses an agent.
func (s *Supervisor) defineAgent(g *genkit.Genkit) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the supervisor needs a Genkit that was made with genkit.WithExperimental(), and has no other supervisor: %v", cause)
		}
	}()
	options := []aix.AgentOption[turn.State]{
		aix.WithDescription[turn.State]("Shows each message to the right specialist."),
		aix.WithStateTransform(s.config.StateTransform),
		aix.WithStreamTransform[turn.State](s.config.StreamTransform),
	}
	if store := s.sessions.GenkitStore(); store != nil {
		options = append(options, aix.WithSessionStore(store))
	}
	s.agent = genkitx.DefineCustomAgent(g, "supervisor", s.converse, options...)
	return nil
}

// converse is the Genkit agent's function: one invocation, of one turn or many.
func (s *Supervisor) converse(ctx context.Context, responder aix.Responder, runner *aix.SessionRunner[turn.State]) (*aix.AgentResult, error) {
	result := new(aix.AgentResult)
	err := runner.Run(ctx, func(ctx context.Context, input *aix.AgentInput) (*aix.TurnResult, error) {
		request, err := session.FromGenkit(ctx, runner, input)
		if err != nil {
			return nil, public(err)
		}
		request.Emit = func(e turn.Event) { responder.SendModelChunk(e.Chunk()) }
		t, err := s.open(ctx, request)
		if err != nil {
			return nil, public(err)
		}
		err = s.run(ctx, t)
		if !t.Saved { // there is no snapshot to acknowledge
			return nil, public(err)
		}
		t.WriteTo(runner, responder)
		result.Message = t.Record.Reply()
		result.Artifacts = runner.Artifacts()
		// With a result beside the error, Genkit keeps the failed turn and its message.
		return &aix.TurnResult{FinishReason: t.Record.AgentFinishReason()}, public(err)
	})
	return result, err
}

// public keeps the cause for a Go caller, and from Genkit's clients, who are sent an error's text.
func public(err error) error {
	if err == nil {
		return nil
	}
	fault := turn.FaultOf(err)
	return status.PublicErrorf(status.Base(fault.Status), "%s", fault.Message).WithCause(err)
}
