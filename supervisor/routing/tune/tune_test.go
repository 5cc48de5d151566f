package tune_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
	"github.com/usher/usher/supervisor/routing/tune"
	. "github.com/usher/usher/ushertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// literal routes to the agent whose description has the message's first word, and as a tuner swaps the descriptions.
func literal(r Request) Reply {
	if r.Routing() {
		subject, _, _ := strings.Cut(r.Last().Text, " ")
		if m := regexp.MustCompile(`"name":"(ask_\w+)","description":"[^"]*` + subject).FindStringSubmatch(r.Body); m != nil {
			return Use(m[1], "")
		}
		return Use("ask_general", "")
	}
	now := regexp.MustCompile(`- billing: (.*)\n- general: .*\n- shipping: (.*)`).FindStringSubmatch(r.Text())
	return Say(fmt.Sprintf("Here you are:\n```json\n{\"descriptions\": {\"billing\": %q, \"shipping\": %q, \"nobody\": \"x\"}}\n```", now[2], now[1]))
}

func cases() (all []agents.Case) {
	for subject, agent := range map[string]string{"refund": "billing", "parcel": "shipping", "poem": "general"} {
		for i := range 40 {
			all = append(all, agents.Case{Input: fmt.Sprintf("%s number %d", subject, i), Agents: agents.Labels{agent}})
		}
	}
	return all
}

func run(t *testing.T, router supervisor.Router, billing, shipping string, cases []agents.Case, script Script) (*agents.Team, tune.Result, *Server) {
	file := func(front string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("---\n" + front + "\n---\nAnswer.\n")}
	}
	team := must(agents.LoadFS(fstest.MapFS{
		"billing.prompt": file("# ours\ndescription: " + billing), "shipping.prompt": file("description: " + shipping), "general.prompt": file("description: The rest"),
	}, "team"))
	server := NewServer(t, script)
	g := genkit.Init(context.Background(), genkit.WithExperimental())
	s := must(supervisor.New(g, supervisor.Config{
		Team: team, Model: "openai/test", Router: router, CacheDir: t.TempDir(),
		Models: models.New(g, models.Config{BaseURLs: map[string]string{"openai": server.URL}}),
	}))
	t.Cleanup(s.Close)
	return team, must(tune.Run(t.Context(), tune.Config{
		Team: team, Cases: cases, Budget: 300, Runner: eval.Runner{Parallel: 4}, Log: func(line string) { t.Log(line) },
		Build: func(_ context.Context, team *agents.Team) (*routing.Router, error) {
			return s.Router(team, supervisor.RouterOptions{CacheReplies: true})
		},
		Write: func(ctx context.Context, instructions, message string) (string, error) {
			return must(s.Router(team, supervisor.RouterOptions{})).Write(ctx, "", instructions, message)
		},
	})), server
}

func TestItRepairsSwappedDescriptions(t *testing.T) {
	team, result, server := run(t, supervisor.RouteAuto, "A parcel", "A refund", cases(), literal)
	c := result.Comparison
	if c.After.Rate() != 1 || c.Before.Rate() > 0.5 || c.Noise() || result.Calls > 300 || result.Calls != len(server.Requests()) {
		t.Errorf("%+v in %d calls, of which the server saw %d", c, result.Calls, len(server.Requests()))
	}
	if got := must(team.Changes(result.Team))[0].New; got != "---\n# ours\ndescription: A refund\n---\nAnswer.\n" {
		t.Errorf("billing.prompt: %q", got)
	}
}

func TestItClaimsNoGainOnShuffledLabels(t *testing.T) {
	for seed := range uint64(3) {
		var all []agents.Case
		random := rand.New(rand.NewPCG(seed, 0))
		for i := range 120 {
			all = append(all, agents.Case{
				Input:  fmt.Sprintf("%s number %d", []string{"refund", "parcel", "poem"}[i%3], i),
				Agents: agents.Labels{[]string{"billing", "shipping", "general"}[random.IntN(3)]},
			})
		}
		if _, result, _ := run(t, supervisor.RouteAuto, "A refund", "A parcel", all, literal); !result.Comparison.Noise() {
			t.Errorf("seed %d: %+v", seed, result.Comparison)
		}
	}
}

func TestItTrustsABadModelLess(t *testing.T) {
	_, result, _ := run(t, supervisor.RouteAuto, "A refund", "A parcel", cases(), func(r Request) Reply {
		if r.Routing() {
			return Use("ask_general", "")
		}
		return Say("I have no idea.")
	})
	if trust := result.Team.Trust; trust == nil || *trust >= 1 || result.Comparison.After.Rate() != 1 {
		t.Errorf("trust %v, and %+v", trust, result.Comparison)
	}
}
