package remote

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"
)

// answer makes one text of the events that an agent sends.
type answer struct {
	say func(string)
	// begun is set by the first event.
	begun bool
	task  a2a.TaskInfo
	// state is the task's, and is unspecified if the agent has answered with a message alone.
	state a2a.TaskState
	// status is the latest status message, and progress is all those of the work, which some agents stream their answers as.
	status   string
	progress strings.Builder

	// artifacts has what has been said of each, and latest is the one that was added to last.
	artifacts map[a2a.ArtifactID]*strings.Builder
	latest    a2a.ArtifactID
	said      strings.Builder
}

func newAnswer(say func(string)) *answer {
	return &answer{say: say, artifacts: map[a2a.ArtifactID]*strings.Builder{}}
}

func (a *answer) take(event a2a.Event) {
	a.begun = true
	a.task.ContextID = cmp.Or(event.TaskInfo().ContextID, a.task.ContextID)
	a.task.TaskID = cmp.Or(event.TaskInfo().TaskID, a.task.TaskID)
	switch e := event.(type) {
	case *a2a.Message:
		a.state = a2a.TaskStateUnspecified
		a.show("message "+a2a.ArtifactID(e.ID), textOf(e.Parts), true)
	case *a2a.Task:
		for _, artifact := range e.Artifacts {
			a.show(artifact.ID, textOf(artifact.Parts), false)
		}
		a.takeStatus(e.Status)
	case *a2a.TaskArtifactUpdateEvent:
		if e.Artifact != nil {
			a.show(e.Artifact.ID, textOf(e.Artifact.Parts), e.Append)
		}
	case *a2a.TaskStatusUpdateEvent:
		a.takeStatus(e.Status)
	}
}

func (a *answer) takeStatus(status a2a.TaskStatus) {
	a.state = status.State
	a.status = ""
	if status.Message != nil && status.Message.Role != a2a.MessageRoleUser {
		a.status = textOf(status.Message.Parts)
	}
	if a.underWay() && a.progress.Len() < 1<<20 {
		a.progress.WriteString(a.status)
	}
}

// show says what is new in an artifact. Many agents stream one in pieces, and then send it again whole.
func (a *answer) show(id a2a.ArtifactID, content string, appended bool) {
	known := cmp.Or(a.artifacts[id], new(strings.Builder))
	a.artifacts[id] = known
	if !appended {
		rest, continues := strings.CutPrefix(content, known.String())
		if !continues {
			known.Reset()
			a.latest = ""
		}
		content = rest
	}
	isRepeat := known.Len() == 0 && strings.TrimSpace(content) == strings.TrimSpace(a.said.String())
	known.WriteString(content)
	if content == "" || isRepeat {
		return
	}
	if a.latest != id && a.said.Len() > 0 {
		content = "\n\n" + content
	}
	a.latest = id
	a.said.WriteString(content)
	a.say(content)
}

func (a *answer) underWay() bool {
	return a.state == a2a.TaskStateSubmitted || a.state == a2a.TaskStateWorking
}

// finish says the task's last word, and returns where the conversation stands.
func (a *answer) finish(before tools.RemoteContext) (tools.RemoteContext, error) {
	next := tools.RemoteContext{Context: cmp.Or(a.task.ContextID, before.Context)}
	switch a.state {
	case a2a.TaskStateInputRequired:
		next.Task = string(a.task.TaskID)
	case a2a.TaskStateCompleted, a2a.TaskStateUnspecified:
	default:
		state := strings.ToLower(strings.TrimPrefix(string(a.state), "TASK_STATE_"))
		return next, fmt.Errorf("its task ended as %s: %s", state, text.Line(cmp.Or(a.status, "it gave no reason"), 500))
	}
	if a.said.Len() == 0 && a.status == "" {
		a.status = a.progress.String()
	}
	a.show("status", a.status, false)
	return next, nil
}

// textOf writes data as JSON, and names a file without fetching it.
func textOf(parts a2a.ContentParts) string {
	var all strings.Builder
	for _, part := range parts {
		if part == nil {
			continue
		}
		switch content := part.Content.(type) {
		case a2a.Text:
			all.WriteString(string(content))
		case a2a.Data:
			all.WriteString(jsonvalue.String(content.Value))
		case a2a.URL:
			fmt.Fprintf(&all, "\n[%s: %s]\n", cmp.Or(part.Filename, "a file"), content)
		default:
			fmt.Fprintf(&all, "\n[%s, which cannot be shown]\n", cmp.Or(part.Filename, "a file"))
		}
	}
	return all.String()
}
