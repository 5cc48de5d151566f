// Package remote asks an agent on another server, over versions 1.0 and 0.3 of the A2A protocol.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"
)

// answerFor bounds one answer.
const answerFor = 10 * time.Minute

// Client speaks to one agent. It is safe for concurrent use.
type Client struct {
	card   *a2a.AgentCard
	client *a2aclient.Client
}

// Card is what routing needs of an agent's card.
type Card struct {
	Description string
	Examples    []string
}

// Connect reads the card at an address, or in its well-known place under that.
func Connect(ctx context.Context, address string, web *http.Client) (*Client, error) {
	card, err := findCard(ctx, address, web)
	if err != nil {
		return nil, err
	}
	client, err := a2aclient.NewFromCard(ctx, card,
		a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web),
		a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web}), a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: web}))
	return &Client{card: card, client: client}, err
}

func findCard(ctx context.Context, address string, web *http.Client) (card *a2a.AgentCard, err error) {
	base, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	// The address may be the card's own, the server's, or that of its endpoint. Older servers have another name for the card.
	places := []*url.URL{base.JoinPath(a2asrv.WellKnownAgentCardPath), base.ResolveReference(&url.URL{Path: a2asrv.WellKnownAgentCardPath}), base.JoinPath(".well-known/agent.json")}
	if strings.HasSuffix(base.Path, ".json") {
		places = []*url.URL{base}
	}
	resolver := agentcard.Resolver{Client: web, CardParser: parseCard}
	for _, place := range places {
		card, err = resolver.Resolve(ctx, place.String())
		if refusal, ok := errors.AsType[*agentcard.ErrStatusNotOK](err); !ok || refusal.StatusCode != http.StatusNotFound && refusal.StatusCode != http.StatusMethodNotAllowed {
			break
		}
	}
	return card, err
}

func parseCard(body []byte) (*a2a.AgentCard, error) {
	if card, err := agentcard.DefaultCardParser(body); err == nil && len(card.SupportedInterfaces) > 0 {
		return card, nil
	}
	return a2av0.NewAgentCardParser()(body)
}

// Card returns the agent's description, and each skill's description and examples as examples.
func (c *Client) Card() Card {
	const mostExamples = 200
	var skills, examples []string
	for _, skill := range c.card.Skills {
		skills = append(skills, skill.Name)
		for _, example := range append([]string{skill.Description}, skill.Examples...) {
			if !text.Blank(example) && len(examples) < mostExamples {
				examples = append(examples, text.Line(example, 400))
			}
		}
	}
	description := c.card.Description
	if skills != nil {
		description += " Skills: " + strings.Join(skills, ", ") + "."
	}
	return Card{Description: text.Line(description, 800), Examples: examples}
}

// Send has the agent answer a message in a conversation, which may be the zero value, and returns where that then stands.
func (c *Client) Send(ctx context.Context, in tools.RemoteContext, parts []*ai.Part, say func(string)) (tools.RemoteContext, error) {
	ctx, cancel := context.WithTimeout(ctx, answerFor)
	defer cancel()
	answer := newAnswer(say)
	err := c.stream(ctx, in, parts, answer)
	if in.Task != "" && !answer.begun && (errors.Is(err, a2a.ErrTaskNotFound) || errors.Is(err, a2a.ErrInvalidParams) || errors.Is(err, a2a.ErrUnsupportedOperation)) {
		in.Task = "" // the server has forgotten the task that awaited this message, or has ended it
		err = c.stream(ctx, in, parts, answer)
	}
	// A server may end the stream while its task goes on.
	for wait := 100 * time.Millisecond; err == nil && answer.underWay(); wait = min(2*wait, 2*time.Second) {
		err = c.poll(ctx, answer, wait)
	}
	if ctx.Err() != nil && answer.underWay() {
		c.cancel(ctx, answer.task.TaskID)
	}
	if err != nil {
		return in, err
	}
	return answer.finish(in)
}

func (c *Client) stream(ctx context.Context, in tools.RemoteContext, parts []*ai.Part, answer *answer) error {
	message := a2a.NewMessage(a2a.MessageRoleUser)
	message.ContextID = in.Context
	message.TaskID = a2a.TaskID(in.Task)
	for _, part := range parts {
		converted, err := partOf(part)
		if err != nil {
			return err
		}
		message.Parts = append(message.Parts, converted)
	}
	for event, err := range c.client.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: message}) {
		if err != nil {
			return err
		}
		answer.take(event)
	}
	return nil
}

func partOf(part *ai.Part) (*a2a.Part, error) {
	if !part.IsMedia() {
		return a2a.NewTextPart(part.Text), nil
	}
	mediaType, data, err := dataurl.Decode(part.Text)
	if err != nil {
		return nil, fmt.Errorf("an image: %w", err)
	}
	raw := a2a.NewRawPart(data)
	raw.MediaType = mediaType
	return raw, nil
}

func (c *Client) poll(ctx context.Context, answer *answer, wait time.Duration) error {
	if err := background.Sleep(ctx, wait); err != nil {
		return err
	}
	task, err := c.client.GetTask(ctx, &a2a.GetTaskRequest{ID: answer.task.TaskID})
	if err == nil {
		answer.take(task)
	}
	return err
}

// cancel asks the server to stop a task that nobody waits for any longer.
func (c *Client) cancel(ctx context.Context, task a2a.TaskID) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer stop()
	_, _ = c.client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: task}) // not every server can
}
