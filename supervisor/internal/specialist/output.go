package specialist

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/schema"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/turn"
)

// schemaFor returns what an agent's answer must fit, or nil. A client's schema is for the whole
// turn, so agents that share a turn answer in their own way, and [Runner.Combine] makes one answer of theirs.
func schemaFor(t *Turn, a Assignment) json.RawMessage {
	if a.Agent.Human != nil {
		return nil
	}
	if t.Schema != nil && !a.Shared {
		return t.Schema
	}
	return a.Agent.Output
}

// Combine has the default model write the answers in an assignment's Earlier as one answer of the turn's schema.
func (r *Runner) Combine(ctx context.Context, t *Turn, a Assignment) Result {
	a.Agent = &agents.Agent{Instructions: "You put the specialists' answers together as one answer, and add nothing to them.", History: agents.NoHistory}
	return r.Run(ctx, t, a)
}

// schemaNote tells the model of the schema, which a provider's own mode enforces without showing.
func (w *run) schemaNote() string {
	if string(w.schema) == schema.AnyObject { // a small model would answer with a schema of its own
		return "[Give your answer as a JSON object, with no other text.]"
	}
	return fmt.Sprintf("[Give your answer as JSON that fits this JSON schema, with no other text: %s]", w.schema)
}

// holdToSchema uses the provider's own mode for the schema, where there is one.
func (w *run) holdToSchema(call *llm.Call) {
	if w.schema != nil && w.model.TakesSchemas(len(call.Request.Tools) > 0) {
		call.Schema = schema.Keywords(w.schema)
		call.SchemaOptional = true
	}
}

// finishJSON shows the answer once it fits the schema. Err is how the agent's work has ended. Nothing else that it wrote is kept.
func (w *run) finishJSON(ctx context.Context, err error) error {
	var answer json.RawMessage
	if err == nil {
		answer, err = w.checkedAnswer(ctx)
	}
	w.answer.Reset()
	if err != nil {
		return err
	}
	w.cut = ""
	w.withheld = w.turn.Schema != nil && w.Shared
	w.answer.Write(answer)
	w.emit(turn.Event{Kind: turn.Text, Text: string(answer), JSON: true})
	return nil
}

// checkedAnswer returns the agent's last reply if it fits the schema, and otherwise has it repaired once.
func (w *run) checkedAnswer(ctx context.Context) (json.RawMessage, error) {
	reply := w.answer.String()[w.saidBefore:]
	answer, misfit := schema.Answer(w.schema, reply)
	if misfit == nil {
		return answer, nil
	}
	if w.Agent.Reply != "" { // no model may reword it
		return nil, &turn.AnswerError{Status: status.FailedPrecondition, Message: fmt.Sprintf("%s has a fixed answer, which does not fit the schema: %s", w.Path, reply)}
	}
	w.emit(turn.Event{Kind: turn.Progress, Text: "repairing an answer that does not fit the schema"})
	reply, err := w.repair(ctx, reply, misfit)
	if err != nil {
		return nil, err
	}
	answer, misfit = schema.Answer(w.schema, reply)
	if misfit != nil {
		fault := turn.Fault{Status: status.Internal, Message: fmt.Sprintf("%s's answer does not fit the schema, even after a repair: %v", w.Path, misfit)}
		return nil, &turn.AnswerError{Fault: fault, Cause: fmt.Errorf("it was %s", text.Line(reply, 300))}
	}
	return answer, nil
}

// repair asks for a reply again, and says what was wrong with it. No tool is offered, so any server can apply the schema.
func (w *run) repair(ctx context.Context, reply string, misfit error) (_ string, err error) {
	if w.model == nil { // the agent has none of its own
		w.model, err = w.runner.Models.Open(ctx, "")
		if err != nil {
			return "", err
		}
	}
	call := w.lastCall
	if call.Model == "" {
		call, err = w.newCall(ctx, nil)
		if err != nil {
			return "", err
		}
	}
	w.resultsAsNotes(&call.Request)
	budget := w.budget()
	call.Request.After = strings.TrimSpace(fmt.Sprintf("%s\n[Your answer was:\n%s\nThat does not fit the schema: %v. Give the same answer as JSON that fits.]",
		call.Request.After, budget.Clip(reply, budget.Room()/4), misfit))
	call.Thread = nil
	call.Sources = w.sources(call.Request.Conversation)
	w.holdToSchema(&call)
	if err := w.awaitConfirmation(ctx); err != nil {
		return "", err
	}
	repaired, err := w.ask(ctx, &call)
	if err != nil {
		return "", err
	}
	w.noteCut(repaired)
	return repaired.Text, nil
}
