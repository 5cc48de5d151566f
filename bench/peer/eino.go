package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/schema"
)

// einoChat is the same team in eino's cheapest arrangement whose specialists see the history: a transfer, with no way back.
type einoChat struct {
	runner  *adk.Runner
	history []adk.Message
}

type clockInput struct {
	Zone string `json:"zone,omitempty"`
}

func readClock(_ context.Context, in clockInput) (string, error) {
	zone, err := time.LoadLocation(in.Zone)
	if err != nil {
		return "", err
	}
	return time.Now().In(zone).Format(time.RFC1123), nil
}

func startEino(ctx context.Context, modelURL string) (supervisor, error) {
	chatModel, err := openai.NewChatModel(ctx, &openai.ChatModelConfig{BaseURL: modelURL, Model: "scripted"})
	if err != nil {
		return nil, err
	}
	clock, err := utils.InferTool("current_time", "Gives the time in an IANA zone.", readClock)
	if err != nil {
		return nil, err
	}
	var withClock adk.ToolsConfig
	withClock.Tools = []tool.BaseTool{clock}
	var specialists []adk.Agent
	for _, config := range []*adk.ChatModelAgentConfig{
		{Name: "general", Description: "Everything else.", Instruction: "You are a friendly assistant."},
		{Name: "summarizer", Description: "Summaries and recaps.", Instruction: "You summarize."},
		{Name: "time", Description: "Times and dates.", Instruction: "You tell the time, by your tool.", ToolsConfig: withClock},
	} {
		config.Model = chatModel
		specialist, err := adk.NewChatModelAgent(ctx, config)
		if err != nil {
			return nil, err
		}
		specialists = append(specialists, adk.AgentWithOptions(ctx, specialist, adk.WithDisallowTransferToParent()))
	}
	router, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
		Name: "supervisor", Description: "Routes.", Instruction: "Hand each message to the right specialist.", Model: chatModel,
	})
	if err != nil {
		return nil, err
	}
	team, err := adk.SetSubAgents(ctx, router, specialists)
	return &einoChat{runner: adk.NewRunner(ctx, adk.RunnerConfig{Agent: team, EnableStreaming: true})}, err
}

func (e *einoChat) send(ctx context.Context, message string) (agent string, firstToken time.Duration, err error) {
	start := time.Now()
	e.history = append(e.history, schema.UserMessage(message))
	var answer strings.Builder
	events := e.runner.Run(ctx, e.history)
	for event, more := events.Next(); more; event, more = events.Next() {
		if event.Err != nil {
			return "", 0, event.Err
		}
		err := readText(event, func(text string) {
			firstToken = cmp.Or(firstToken, time.Since(start))
			agent = event.AgentName
			answer.WriteString(text)
		})
		if err != nil {
			return "", 0, err
		}
	}
	e.history = append(e.history, schema.AssistantMessage(answer.String(), nil))
	return agent, firstToken, nil
}

// readText passes on each piece of text that a model streams in an event.
func readText(event *adk.AgentEvent, each func(text string)) error {
	if event.Output == nil || event.Output.MessageOutput == nil || !event.Output.MessageOutput.IsStreaming {
		return nil
	}
	output := event.Output.MessageOutput
	defer output.MessageStream.Close()
	for {
		chunk, err := output.MessageStream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if output.Role == schema.Assistant && chunk.Content != "" {
			each(chunk.Content)
		}
	}
}

func (e *einoChat) close() {}
