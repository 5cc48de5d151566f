package supervisor_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

// looksUp calls look_up once, and then answers with its result.
func looksUp(r Request) Reply {
	if r.Last().Role == "tool" {
		return Say("It says: " + r.Last().Text)
	}
	return Use("look_up", `{"word": "cat"}`)
}

func dictionary() *agents.Team {
	return withTool(func(w string) (string, error) { return "entry for " + w, nil })
}

func TestToolsWorkInEveryDialect(t *testing.T) {
	for _, dialect := range []Dialect{GPT56, Mistral, OpenRouter, DeepSeek} {
		b := newBench(t, supervisor.Config{Team: dictionary()}, looksUp)
		b.server.Dialect = dialect
		b.server.Thinks = true
		equal(t, string(dialect), b.say("cat?").Text(), "It says: entry for cat")
		equal(t, "reasoning", b.shown(turn.Reasoning), "A tool can tell.")
		contains(t, b.request().Messages[2].Calls[0].Signature, "signature")
	}
}

func TestAGatewayThatRefusesToolsWithReasoning(t *testing.T) {
	for _, noResponses := range []bool{false, true} {
		b := newBench(t, supervisor.Config{Team: dictionary()}, looksUp)
		b.server.Dialect = GPT56
		b.server.NoResponses = noResponses
		b.say("cat?")
		equal(t, "told that it cannot reason", strings.Contains(b.shown(turn.Notice), "only with reasoning off"), noResponses)
		b.restart().say("again?")
		equal(t, "refusals", len(b.server.Refusals()), 1)
		equal(t, "by the Responses API", b.request().Parameter("input") != "", !noResponses)
	}
}

func TestAReplyInOneBody(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, supervisor.Config{Model: model, Team: dictionary()}, looksUp)
		b.server.Whole = true
		r := b.say("cat?")
		equal(t, "shown", b.shown(turn.Text), "It says: entry for cat")
		equal(t, "tokens out", r.Usage.OutputTokens, 14)
	})
}

func TestAzureWorksFromEachOfItsAddresses(t *testing.T) {
	t.Setenv("AZURE_OPENAI_API_KEY", "azure-key")
	t.Setenv("OPENAI_API_KEY", "another-key")
	team := dictionary()
	team.Agents[0].Settings.MaxOutputTokens = 500
	b := newBench(t, supervisor.Config{Team: team}, looksUp)
	b.server.Key = "azure-key"
	resource := strings.TrimSuffix(b.server.URL, "/v1")
	for _, c := range [][2]string{
		{"azure", "/"},
		{"azure", "/openai/v1/"},
		{"azure", "?api-version=2024-10-21"},
		{"azure", "/openai/deployments/test/chat/completions?api-version=2025-01-01-preview"},
		{"openai", "/openai/deployments/test?api-version=2024-10-21"},
	} {
		b.config.Model = c[0] + "/test"
		t.Setenv("AZURE_OPENAI_ENDPOINT", resource)
		b.elsewhere = map[string]string{c[0]: resource + c[1]}
		equal(t, c[1], b.restart().say("cat?").Text(), "It says: entry for cat")
		equal(t, "the limit", b.request().Parameter("max_completion_tokens"), "500")
	}
	equal(t, "refusals", len(b.server.Refusals()), 0)
}

func TestARefusedSettingIsDroppedOnceAndMentionedOnce(t *testing.T) {
	for name, refuses := range map[string][]string{
		"openai/test":    {"temperature", "top_k", "stop", "max_tokens"},
		onResponses:      {"temperature"},
		"anthropic/test": {"temperature", "top_k", "stop_sequences"},
		"googleai/test":  {"generationConfig.temperature", "generationConfig.topK", "generationConfig.stopSequences"},
	} {
		config := alone(name)
		config.Team.Agents[0].Settings = model.Settings{Temperature: new(0.25), TopP: new(0.5), TopK: 5, MaxOutputTokens: 321, StopSequences: []string{"END"}}
		b := newBench(t, config, inOrder(Say("ok")))
		b.server.Refuses = refuses
		equal(t, "calls", b.say("one").Usage.Calls, 1)
		contains(t, b.shown(turn.Notice), name+" does not take the setting temperature", "topK", "stopSequences")
		contains(t, b.request().Body, ":0.5", ":321")
		for _, b := range []*bench{b, b.restart()} {
			b.say("again")
			equal(t, "notices", b.shown(turn.Notice), "")
		}
		equal(t, name+": refusals", len(b.server.Refusals()), len(refuses))
	}
}

func TestAnErrorThatOnlyNamesASettingTeachesNothing(t *testing.T) {
	config := alone("")
	config.Team.Agents[0].Settings.Temperature = new(0.25)
	for _, message := range []string{
		"Invalid value for 'temperature': decimal above maximum value.",
		`Unsupported image in {"temperature": 0.25}`,
	} {
		var mended atomic.Bool
		b := newBench(t, config, func(Request) Reply {
			if mended.Load() {
				return Say("ok")
			}
			return Reply{Status: 400, Text: message}
		})
		b.fail("one", message)
		mended.Store(true)
		b.say("two")
		equal(t, "temperature", b.request().Parameter("temperature"), "0.25")
	}
}

func TestReasoningIsAskedForInTheFirstWayThatTheModelTakes(t *testing.T) {
	const level = "generationConfig.thinkingConfig.thinkingLevel"
	const budget = "generationConfig.thinkingConfig.thinkingBudget"
	for _, c := range []struct {
		model     string
		reasoning model.Reasoning
		refuses   []string
		// path has the value want in the request that is accepted, and told is whether the user hears of it.
		path, want string
		told       bool
	}{
		{onResponses, "high", nil, "reasoning.effort", "high", false},
		{onResponses, "none", []string{"reasoning.effort=none", "reasoning.effort=minimal"}, "reasoning.effort", "low", true},
		{onResponses, "none", []string{"reasoning.effort"}, "reasoning", "", true},
		{"openai/test", "", nil, "reasoning_effort", "", false},
		{"openai/test", "low", []string{"reasoning_effort"}, "reasoning_effort", "", true},
		{"anthropic/test", "none", nil, "thinking.type", "disabled", false},
		{"anthropic/test", "none", []string{"thinking.type=disabled", "thinking.type=between_tools"}, "output_config.effort", "low", true},
		{"anthropic/test", "medium", nil, "output_config.effort", "medium", false},
		{"anthropic/test", "high", []string{"thinking.type=adaptive"}, "thinking.budget_tokens", "6144", false},
		{"googleai/test", "none", []string{level + "=MINIMAL"}, level, "LOW", false},
		{"googleai/test", "none", []string{level, budget + "=0"}, budget, "128", true},
		{"googleai/test", "medium", []string{level}, budget, "4096", false},
		{"ollama/test", "none", nil, "think", "false", false},
		{"ollama/test", "high", []string{"think=high"}, "think", "true", false},
	} {
		config := alone(c.model)
		config.Team.Agents[0].Settings.Reasoning = c.reasoning
		b := newBench(t, config, inOrder(Say("ok")))
		b.server.Refuses = c.refuses
		b.say("one")
		equal(t, fmt.Sprint(c, ": told"), b.shown(turn.Notice) != "", c.told)
		b.say("two")
		equal(t, fmt.Sprint(c), b.request().Parameter(c.path), c.want)
		equal(t, fmt.Sprint(c, ": refusals"), len(b.server.Refusals()), len(c.refuses))
	}
}

func TestRoutingAndSummariesQuietlyAskForTheLeastReasoning(t *testing.T) {
	b := newBench(t, supervisor.Config{Model: onResponses, Team: teamOf("a", "b"), Router: supervisor.RouteModel}, func(r Request) Reply {
		if r.Routing() {
			return Use("ask_a", "")
		}
		return Say("ok")
	})
	b.server.Refuses = []string{"reasoning.effort=none"}
	for range 3 {
		b.say("hi")
		equal(t, "notices", b.shown(turn.Notice), "")
	}
	equal(t, "summary", must(b.Compact(t.Context(), &b.session)).Text, "ok")
	for _, r := range b.server.Requests() {
		equal(t, "asks for the least", r.Parameter("reasoning.effort") == "minimal", r.Routing() || r.Summarizing())
	}
}

func TestARateLimitIsNoWindow(t *testing.T) {
	var limited atomic.Bool
	b := newBench(t, alone(""), func(r Request) Reply {
		if limited.Load() && r.Tokens() > 1500 {
			const words = "Request too large for model `test` on tokens per minute (TPM): Limit 1500, Requested %d, please reduce your message size and try again."
			return Reply{Status: 413, Text: fmt.Sprintf(words, r.Tokens())}
		}
		return Say(strings.Repeat("word ", 3) + "and more")
	})
	for i := range 8 {
		b.say(fmt.Sprint("message ", i, strings.Repeat(" padding", 150)))
	}
	limited.Store(true)
	equal(t, "calls under the limit", b.say("and now?").Usage.Calls, 2)
	limited.Store(false)
	b.restart().say("and later?")
	contains(t, b.request().Text(), "message 0")
}

func TestOpenRoutersOwnErrorIsLookedBehind(t *testing.T) {
	b := newBench(t, alone(""), inOrder(Reply{Status: 400, Text: "the real cause"}, Say("ok")))
	b.server.Dialect = OpenRouter
	lacks(t, b.fail("one", "the real cause").Error, "Provider returned error")
	equal(t, "the cost that it tells", *b.say("two").Usage.CostUSD, 0.01)
}

func TestReasoningWithOnlyAClosingTag(t *testing.T) {
	thought := Say("The user greets me.\n</think>\n\nHello there")
	b := newBench(t, alone(""), inOrder(thought, thought, Say("No thought now"), Say("Nor now")))
	equal(t, "the first answer", b.say("hi").Text(), "Hello there")
	equal(t, "taken back", b.shown(turn.Retracted), "The user greets me.\n")
	b = b.restart()
	b.say("hi again")
	equal(t, "shown", b.shown(turn.Reasoning)+"|"+b.shown(turn.Text), "The user greets me.\n|Hello there")
	lacks(t, b.request().Text(), "greets")
	equal(t, "an answer with no tag", b.say("and now").Text(), "No thought now")
	b.say("and now")
	equal(t, "reasoning once the model has stopped", b.shown(turn.Reasoning), "")

	b = newBench(t, alone("openai/Qwen3-4B-Thinking"), inOrder(thought))
	b.say("hi")
	equal(t, "the first answer of a model that is known for it", b.shown(turn.Text), "Hello there")

	b = newBench(t, alone(""), inOrder(Say("a</think>b")))
	equal(t, "an answer about the tag", b.say("repeat a</think>b").Text(), "a</think>b")
}

func TestCostCountsCachedTokensAtTheirOwnPrice(t *testing.T) {
	config := alone("anthropic/test")
	config.Team.Agents[0].Instructions = strings.Repeat("rule ", 1000)
	b := newBench(t, config, inOrder(Say("ok")))
	lacks(t, jsonvalue.String(b.say("unpriced")), "cost_usd")

	b.prices = map[string]models.Price{"anthropic/test": {Input: 1e6, Output: 100e6, Cached: new(0.0), CacheWrite: new(2e6)}}
	b = b.restart()
	usage := b.say("priced").Usage
	request := b.request()
	marked := Request{Tools: request.Tools, Messages: request.Messages[:3]}.Tokens()
	equal(t, "cached", usage.CachedTokens, request.Cached)
	equal(t, "cost", *b.records()[1].Usage.CostUSD, float64(request.Tokens()-marked+2*(marked-request.Cached)+700))

	b = newBench(t, alone("anthropic/claude-haiku-4-5-20251001"), inOrder(Say("ok")))
	usage = b.say("from the catalogue").Usage
	equal(t, "cost", *usage.CostUSD, float64(usage.InputTokens+5*usage.OutputTokens)/1e6)
	equal(t, "the reply's limit", b.request().Parameter("max_tokens"), "32000")
}

func TestTheModelCanBeChangedBetweenTurns(t *testing.T) {
	b := newBench(t, alone(""), inOrder(Say("ok")))
	b.say("one")
	contains(t, fmt.Sprint(b.SetModel(t.Context(), "antropic/test")), `did you mean "anthropic"`)
	equal(t, "the model", b.Model(), "openai/test")
	b.server.HideModels()
	equal(t, "error", b.SetModel(t.Context(), "anthropic/test"), nil)
	equal(t, "who answers", turn.Calls(b.say("two").Steps)[0].Name, "anthropic/test")
	contains(t, b.request().Text(), "one")
}
