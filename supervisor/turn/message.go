package turn

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/tools"
)

// MaxMessageBytes is the size of the largest message.
const MaxMessageBytes = 8 << 20

// Session is a conversation. The zero value starts a new one.
type Session struct {
	ID string
	// Snapshot, if set, is where the next turn starts, in place of the session's latest. A turn clears it.
	Snapshot string
	// State holds the conversation when the supervisor has no store.
	State *aix.SessionState[State]
}

// A session's ID may become a file's name in a Genkit store, and is shown in terminals.
var validID = lazy.Regexp(`^[\w][\w.:@=+-]{0,199}$`)

// ValidSessionID reports whether a session may have an ID.
func ValidSessionID(id string) bool { return validID().MatchString(id) }

// Message is what a user sends: Text and Parts, or Verdicts on a paused turn, or Retry.
type Message struct {
	// Text is short for a first part of text.
	Text string
	// Parts follow Text. Those of text are read as one, and those of media are files, each as a data: URL.
	Parts []*ai.Part
	// Files are images and documents. Attached are those of an undone turn of the same session, which are sent again.
	Files    []File
	Attached []tools.Attachment
	// Agent, if set, answers without any routing.
	Agent string
	// Corrects says that routing should have chosen Agent, and should from now on.
	Corrects bool
	// Verdicts go on with the turn that awaits approval. Calls that none decides stay pending.
	Verdicts []Verdict
	// Retry sends the message of the last turn to the same agent again, if that turn failed or was cancelled.
	Retry bool
	// Schema, if set, is a JSON schema. The answer is then JSON that has been checked against it, or the turn fails.
	Schema json.RawMessage

	// State, if set, replaces the host's state for the session. It must marshal to JSON.
	State any
	// Key makes the message idempotent: sent again by the same user, it returns the stored turn. It needs usher's store.
	Key string
	// Unattended refuses calls that need approval, and does not pause for them.
	Unattended bool
	// Charge is what usher's store holds the user to. The server sets it.
	Charge Charge
	// ClientHistory is set by a client that sends its whole history each time.
	ClientHistory *ClientHistory
}

// ClientHistory is a client's own history and choices. Its turn reads no facts and no
// stored turns, teaches the router nothing, and is stored as a session of one turn.
type ClientHistory struct {
	Turns []Exchange
	// Files are those that came with its turns, by each turn's number.
	Files map[int][]File
	// Instructions follow the specialist's own, and Settings fill in those that it leaves unset.
	Instructions string
	Settings     model.Settings
}

// Input returns the text of all the message's parts. It refuses a part that is neither text nor a file, and a text over the limit.
func (m Message) Input() (string, error) {
	texts := []string{m.Text}
	for _, part := range m.Parts {
		switch {
		case part != nil && part.IsMedia():
			continue
		case part == nil || !part.IsText():
			return "", Refusal("the message must have only text and files")
		}
		texts = append(texts, part.Text)
	}
	input := text.Valid(strings.Join(texts, ""))
	if len(input) > MaxMessageBytes {
		return "", ErrTooLong
	}
	return input, nil
}

// MessageOf reads the input of a Genkit client, which Genkit does not check. The message's metadata may name an agent, and give a schema.
//
// In a resume, a restart approves a call and a response denies it. A restart's metadata may
// have "resumed": {"approved": false} to deny, or {"always": true} to approve for the session.
func MessageOf(input *aix.AgentInput) (Message, error) {
	var m Message
	if input.Resume != nil {
		for _, part := range slices.Concat(input.Resume.Restart, input.Resume.Respond) {
			verdict, err := verdictOf(part)
			if err != nil {
				return m, err
			}
			m.Verdicts = append(m.Verdicts, verdict)
		}
	}
	switch said := input.Message; {
	case said == nil:
		m.Retry = m.Verdicts == nil // Genkit's way to try again
	case said.Role != ai.RoleUser && said.Role != "":
		return m, Refusal("the message must have the role user")
	default:
		m.Parts = said.Content
		m.Agent, _ = said.Metadata["agent"].(string)
		if schema := said.Metadata["schema"]; schema != nil {
			m.Schema = json.RawMessage(jsonvalue.String(schema))
		}
	}
	return m, nil
}

func verdictOf(part *ai.Part) (Verdict, error) {
	switch {
	case part != nil && part.ToolResponse != nil && part.ToolResponse.Ref != "":
		reason, _ := part.ToolResponse.Output.(string)
		return Verdict{Call: part.ToolResponse.Ref, Decision: No, Reason: reason}, nil
	case part == nil || part.ToolRequest == nil || part.ToolRequest.Ref == "":
		return Verdict{}, Refusal("each part of a resume needs the ref of a pending call")
	}
	verdict := Verdict{Call: part.ToolRequest.Ref, Decision: Yes, Input: part.ToolRequest.Input}
	resumed := jsonvalue.String(part.Metadata["resumed"])
	said := struct{ Approved, ToolApproved, Always bool }{Approved: true, ToolApproved: true}
	decoder := json.NewDecoder(strings.NewReader(resumed))
	decoder.DisallowUnknownFields() // a no in other words must not pass for a yes
	switch {
	case resumed == "true":
	case resumed != "false" && decoder.Decode(&said) != nil:
		return verdict, Refusal(`a restart's "resumed" may hold only "approved" and "always", each true or false`)
	case resumed == "false" || !said.Approved || !said.ToolApproved:
		verdict.Decision = No
	case said.Always:
		verdict.Decision = Always
	}
	return verdict, nil
}
