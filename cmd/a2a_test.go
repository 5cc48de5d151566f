//go:build unix

package cmd

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"testing"

	legacycard "github.com/a2aproject/a2a-go/a2aclient/agentcard"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/usher/usher/internal/fetch"
	. "github.com/usher/usher/ushertest"
)

// forecast is an agent on the official SDK. It asks for a place, and then streams its answer.
func forecast(_ context.Context, in *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	said := in.Message.Parts[0].Text()
	status := func(state a2a.TaskState, text string) a2a.Event {
		return a2a.NewStatusUpdateEvent(in, state, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text)))
	}
	events := []a2a.Event{a2a.NewSubmittedTask(in, in.Message), status(a2a.TaskStateInputRequired, "Where?")}
	switch {
	case said == "break":
		events[1] = status(a2a.TaskStateFailed, "no satellite")
	case said == "context":
		events = []a2a.Event{a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(in.Message.ContextID))}
	case in.StoredTask != nil:
		first := a2a.NewArtifactEvent(in, a2a.NewTextPart("Rain in "))
		events = []a2a.Event{status(a2a.TaskStateWorking, "looking"), first, a2a.NewArtifactUpdateEvent(in, first.Artifact.ID, a2a.NewTextPart(said)), status(a2a.TaskStateCompleted, "Rain in "+said)}
	}
	return func(yield func(a2a.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func serveForecast(t *testing.T, version a2a.ProtocolVersion, streams bool) *httptest.Server {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	card := &a2a.AgentCard{
		Name: "Forecaster", Description: "Weather.", Capabilities: a2a.AgentCapabilities{Streaming: streams},
		Skills:              []a2a.AgentSkill{{ID: "rain", Name: "Rain", Description: "Says if it will rain", Examples: []string{"do I need an umbrella"}}},
		SupportedInterfaces: []*a2a.AgentInterface{{URL: web.URL + "/rpc", ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: version}},
	}
	agent := a2asrv.NewHandler(a2asrv.AgentExecutorFunc(forecast))
	if version == a2av0.Version {
		mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewAgentCardHandler(a2av0.NewStaticAgentCardProducer(card)))
		mux.Handle("/rpc", a2av0.NewJSONRPCHandler(agent))
	} else {
		mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
		mux.Handle("/rpc", a2asrv.NewJSONRPCHandler(agent))
	}
	return web
}

func (m machine) withRemote(settings string) machine {
	m.env = append(m.env, "USHER_ROUTER=local")
	return m.withTeam(map[string]string{"general.prompt": "---\ndescription: Everything else.\n---\nHelp.", "far.prompt": "---\na2a: " + settings + "\n---\n"})
}

func TestAnAgentOnTheOfficialSDKIsASpecialist(t *testing.T) {
	for _, c := range []struct {
		version a2a.ProtocolVersion
		streams bool
	}{{a2a.Version, true}, {a2a.Version, false}, {a2av0.Version, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			web := serveForecast(t, c.version, c.streams)
			m := newMachine(t).withRemote(web.URL)
			m.expect(`far +a remote agent\n +Weather. Skills: Rain.`, "agents")
			m.expect(`"text":"Where\?","agent":"far".*"calls":0`, "ask", "--json", "should I take an umbrella?")
			m.expect(`^Rain in Oslo\n$`, "ask", "-c", "-a", "far", "Oslo")
			m.expect(`^\S{36}\n$`, "ask", "-c", "-a", "far", "context")
			holds(t, m.ask("-a", "far", "break"), "the remote agent far failed: its task ended as failed: no satellite")

			web.Close()
			holds(t, m.ask("should I take an umbrella?"), "the card of far cannot be read", "the remote agent far failed")
			m.expect("saw 2", "ask", "-a", "general", "hi")
		})
	}
}

// a2aClient is the official SDK's, in one version of the protocol.
func (r *replica) a2aClient(ctx context.Context, version a2a.ProtocolVersion) *a2aclient.Client {
	web := fetch.ClientFor(r.url, map[string]string{"Authorization": "Bearer " + r.token})
	transport := a2aclient.WithJSONRPCTransport(web)
	if version == a2av0.Version {
		transport = a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web})
	}
	return must(a2aclient.NewFromCard(ctx, must(agentcard.DefaultResolver.Resolve(ctx, r.url)), a2aclient.WithDefaultsDisabled(), transport))
}

func toGeneral(contextID, said string) *a2a.SendMessageRequest {
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(said))
	message.ContextID = contextID
	message.Metadata = map[string]any{"agent": "general"}
	return &a2a.SendMessageRequest{Message: message}
}

func TestTheOfficialSDKsClientReachesTheTeam(t *testing.T) {
	for _, version := range []a2a.ProtocolVersion{a2a.Version, a2av0.Version} {
		t.Run(string(version), func(t *testing.T) {
			m := newMachine(t)
			ctx := t.Context()
			tokens := []string{m.token("first"), m.token("second")}
			r := m.serve()
			lacks(t, r.ask(a2asrv.WellKnownAgentCardPath, ""), "summarizer")
			holds(t, r.as(tokens[0]).ask(a2asrv.WellKnownAgentCardPath, ""), `"id":"summarizer"`)
			must(legacycard.DefaultResolver.Resolve(ctx, r.url))
			_, err := r.a2aClient(ctx, version).SendMessage(ctx, toGeneral("", "hi"))
			if err == nil {
				t.Error("a message without a token was taken")
			}

			client := r.as(tokens[0]).a2aClient(ctx, version)
			request := toGeneral("", "hi")
			task := must(client.SendMessage(ctx, request)).(*a2a.Task)
			holds(t, task.Artifacts[0].Parts[0].Text()+string(task.Status.State), `saw 2: "hi"`+string(a2a.TaskStateCompleted))
			holds(t, string(must(client.SendMessage(ctx, request)).TaskInfo().TaskID), string(task.ID)) // a repeat takes no turn
			holds(t, must(client.GetTask(ctx, &a2a.GetTaskRequest{ID: task.ID})).Artifacts[0].Parts[0].Text(), "saw 2")
			holds(t, must(client.SendMessage(ctx, toGeneral(task.ContextID, "again"))).(*a2a.Task).Artifacts[0].Parts[0].Text(), "saw 4")

			stranger := r.as(tokens[1]).a2aClient(ctx, version)
			_, errGet := stranger.GetTask(ctx, &a2a.GetTaskRequest{ID: task.ID})
			_, errSend := stranger.SendMessage(ctx, toGeneral(task.ContextID, "mine"))
			if !errors.Is(errGet, a2a.ErrTaskNotFound) || errSend == nil {
				t.Errorf("another user got %v and %v", errGet, errSend)
			}

			seen := ""
			for event, err := range client.SendStreamingMessage(ctx, toGeneral("", "hang")) {
				switch e := must(event, err).(type) {
				case *a2a.TaskArtifactUpdateEvent:
					seen += e.Artifact.Parts[0].Text()
					if seen == "so far\n" { // the model is still at it
						seen += string(must(client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: e.TaskID})).Status.State)
					}
				case *a2a.TaskStatusUpdateEvent:
					seen += " " + string(e.Status.State)
				}
			}
			holds(t, seen, "so far\nTASK_STATE_CANCELED TASK_STATE_CANCELED")
			if version == a2a.Version {
				mine := must(client.ListTasks(ctx, &a2a.ListTasksRequest{PageSize: 2}))
				holds(t, fmt.Sprint(len(mine.Tasks), mine.TotalSize, must(stranger.ListTasks(ctx, &a2a.ListTasksRequest{})).TotalSize), "2 3 0")
			}
		})
	}
}

func TestOneUsherAsksAnother(t *testing.T) {
	near := newMachine(t)
	home := t.TempDir()
	far := machine{t, home, append(environment(home, NewServer(t, parrot)), "USHER_ROUTER=local")}
	token := far.token("near")
	near.env = append(near.env, "FAR_TOKEN="+token)
	near = near.withRemote(`{url: ` + far.serve().url + `, headers: {Authorization: "Bearer ${FAR_TOKEN}"}}`)

	near.expect(`saw 2: "a private matter"`, "ask", "-a", "general", "a private matter")
	near.expect(`"text":"saw 2: \\"write a haiku about rain\\"","agent":"far"`, "ask", "-c", "--json", "write a haiku about rain")
	near.expect(`^saw 4: "another one"\n$`, "ask", "-c", "-a", "far", "another one")
	far.expect(`"user":"near".*"turns":2`, "sessions", "list", "--json")
	lacks(t, string(must(near.command("sessions", "export", "--format", "whole").Output())), token)

	near.env = append(near.env, "USHER_TRUST=false")
	output, _ := near.command("route", "hi").CombinedOutput()
	holds(t, string(output), "reads $FAR_TOKEN", "needs your trust")
}
