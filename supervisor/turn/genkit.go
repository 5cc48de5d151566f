package turn

import (
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/tools"

	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/text"
)

// State is the custom state of the supervisor's Genkit sessions.
type State struct {
	// Data is the host's own state, as JSON.
	Data json.RawMessage `json:"data,omitempty"`
	// User owns the session.
	User string `json:"user,omitempty"`
	// Place is where the user last said that they are.
	Place string `json:"place,omitempty"`
	// Remotes are the conversations with remote agents.
	Remotes map[string]tools.RemoteContext `json:"remotes,omitempty"`
	// Attachments are those of a session that is all in its state. Their texts are among its artifacts.
	Attachments []tools.Attachment `json:"attachments,omitempty"`
	// Head is the snapshot that was its session's latest when this state was
	// loaded. It tells resuming an old snapshot from losing a race.
	Head string `json:"head,omitempty"`
	// Allowed and Paused are the approvals of a session in a plain Genkit store.
	Allowed []string `json:"allowed,omitempty"`
	Paused  string   `json:"paused,omitempty"`
	// Retry is whom the last turn went to, if it failed, in a session that has no other record of that.
	Retry Retry `json:"retry,omitzero"`
}

// Retry is the agent that a failed turn went to, and who chose it. It is the zero value unless there was just one.
type Retry struct {
	Agent string  `json:"agent,omitempty"`
	By    Decider `json:"by,omitempty"`
}

// Snapshot is a Genkit snapshot of one of the supervisor's sessions.
type Snapshot = aix.SessionSnapshot[State]

// tags are the metadata of the messages in a Genkit session's state.
type tags struct {
	Turn   int       `json:"turn"`
	Time   time.Time `json:"time"`
	Status Status    `json:"status"`
	Agent  string    `json:"agent"`
	Error  string    `json:"error"`
	// Summary is the last turn that the message summarizes.
	Summary int `json:"summary"`
}

// Messages writes the conversation as the messages of a Genkit session.
func (c Conversation) Messages() []*ai.Message {
	var messages []*ai.Message
	add := func(role ai.Role, text string, metadata map[string]any) {
		messages = append(messages, ai.NewMessage(role, metadata, ai.NewTextPart(text)))
	}
	if c.Summary.Text != "" {
		add(ai.RoleUser, c.Summary.Text, map[string]any{"summary": c.Summary.Through})
	}
	for _, e := range c.Turns {
		if e.Input != "" {
			add(ai.RoleUser, e.Input, map[string]any{"turn": e.Turn, "time": e.Time, "status": e.Status})
		}
		for _, a := range e.Answers {
			metadata := map[string]any{"agent": a.Agent}
			if a.Error != "" { // clients read this, and the cause is not for them
				metadata["error"] = "the answer broke off"
			}
			if a.Text != "" {
				add(ai.RoleModel, a.Text, metadata)
			}
		}
	}
	return messages
}

// FromMessages reads a Genkit session's messages. A client may have written
// them, so tags are optional and only the user's and the model's text counts.
func FromMessages(messages []*ai.Message) Conversation {
	var c Conversation
	for _, m := range messages {
		if m == nil || slices.Contains(m.Content, nil) || text.Blank(m.Text()) {
			continue
		}
		t := tagsOf(m)
		next := Exchange{Turn: max(t.Turn, c.Last().Turn+1, c.Summary.Through+1), Time: t.Time, Status: t.Status}
		switch {
		case t.Summary > 0 && len(c.Turns) == 0:
			c.Summary = Summary{Through: t.Summary, Text: m.Text()}
		case m.Role == ai.RoleUser:
			next.Input = m.Text()
			c.Turns = append(c.Turns, next)
		case m.Role == ai.RoleModel:
			if len(c.Turns) == 0 {
				c.Turns = append(c.Turns, next)
			}
			last := &c.Turns[len(c.Turns)-1]
			last.Answers = append(last.Answers, Answer{Agent: t.Agent, Text: m.Text(), Error: t.Error})
		}
	}
	return c
}

func tagsOf(m *ai.Message) (t tags) {
	if data, err := json.Marshal(m.Metadata); err == nil {
		_ = json.Unmarshal(data, &t) // a tag of the wrong type is as good as none
	}
	return t
}

// Genkit writes the artifact as Genkit's.
func (a Artifact) Genkit() *aix.Artifact {
	return &aix.Artifact{Name: a.Name, Parts: []*ai.Part{ai.NewTextPart(a.Text)}}
}

// NewArtifacts returns those whose texts came with the turn.
func (r *Record) NewArtifacts() (artifacts []*aix.Artifact) {
	for _, name := range slices.Sorted(maps.Keys(r.SessionState.Artifacts)) {
		if text, here := r.Blobs[r.SessionState.Artifacts[name]]; here {
			artifacts = append(artifacts, Artifact{Name: name, Text: text}.Genkit())
		}
	}
	return artifacts
}

// Chunk writes the event as a Genkit chunk, whose Custom is the event without its text.
func (e Event) Chunk() *ai.ModelResponseChunk {
	chunk := &ai.ModelResponseChunk{Role: ai.RoleModel, Content: []*ai.Part{}}
	switch e.Kind {
	case Text:
		chunk.Content = []*ai.Part{ai.NewTextPart(e.Text)}
		e.Text = ""
	case Reasoning:
		chunk.Content = []*ai.Part{ai.NewReasoningPart(e.Text, nil)}
		e.Text = ""
	case ApprovalNeeded:
		chunk.Role = ai.RoleTool
		chunk.Content = []*ai.Part{e.Pending.interrupt()}
	default:
	}
	chunk.Custom = e
	return chunk
}

func (p *Pending) interrupt() *ai.Part {
	request := &ai.ToolRequest{Name: p.Tool, Ref: p.ID}
	_ = jsonvalue.Decode(p.Input, &request.Input) // we wrote it
	part := ai.NewToolRequestPart(request)
	part.Metadata = map[string]any{"interrupt": map[string]any{"agent": p.Agent, "diff": p.Diff, "operator": p.Operator}}
	return part
}

// Interrupts writes the pending calls as Genkit's interrupts.
func (o Outcome) Interrupts() []*ai.Part {
	parts := make([]*ai.Part, len(o.Pending))
	for i, p := range o.Pending {
		parts[i] = p.interrupt()
	}
	return parts
}

// Reply writes the turn's answers and pending calls as one Genkit message.
func (r *Record) Reply() *ai.Message {
	parts := r.Interrupts()
	if text := r.Text(); text != "" {
		parts = slices.Insert(parts, 0, ai.NewTextPart(text))
	}
	metadata := map[string]any{"agent": r.Agent(), "agents": r.Agents(), "turn": r.Turn}
	if r.Status == HandedOff {
		metadata["status"] = r.Status
	}
	if r.Output != nil {
		metadata["output"] = r.Output
	}
	if r.Sources != nil {
		metadata["sources"] = r.Sources
	}
	return ai.NewMessage(ai.RoleModel, metadata, parts...)
}

// AgentFinishReason is the finish reason in Genkit's words, which have no step limit and no loop.
func (r *Record) AgentFinishReason() aix.AgentFinishReason {
	switch {
	case r.Status == Failed:
		return aix.AgentFinishReasonFailed
	case r.FinishReason == StepLimit || r.FinishReason == Loop:
		return aix.AgentFinishReasonOther
	}
	return aix.AgentFinishReason(r.FinishReason)
}

// PublicError is the turn's failure as anyone may be told it, or nil.
func (r *Record) PublicError() *status.Error {
	switch r.Status {
	case Cancelled:
		return status.PublicErrorf(status.ErrCancelled, "the turn was cancelled")
	case Failed:
		return status.PublicErrorf(status.Base(cmp.Or(r.Fault.Status, status.Internal)), "%s", cmp.Or(r.Fault.Message, "the turn failed"))
	default:
		return nil
	}
}

// AsSnapshot describes the turn as a Genkit snapshot with the given state.
func (r *Record) AsSnapshot(parent string, state *aix.SessionState[State]) *Snapshot {
	snapshot := &Snapshot{
		SessionID: r.Session, SnapshotID: r.Snapshot, ParentID: parent, CreatedAt: r.Time, UpdatedAt: r.Time,
		Status: aix.SnapshotStatusCompleted, FinishReason: r.AgentFinishReason(), Error: r.PublicError(), State: state,
	}
	switch r.Status {
	case Cancelled:
		snapshot.Status = aix.SnapshotStatusAborted
	case Failed:
		snapshot.Status = aix.SnapshotStatusFailed
	default:
	}
	return snapshot
}
