package supervisor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/ushertest"
)

func Example() {
	ctx := context.Background()
	g := genkit.Init(ctx, genkit.WithExperimental())
	ushertest.Define(g, "test/model", func(ushertest.Request) ushertest.Reply { return ushertest.Say("Seven minutes.") })
	team, err := agents.Builtin()
	if err != nil {
		log.Fatal(err)
	}
	s, err := supervisor.New(g, supervisor.Config{Team: team, Model: "test/model"})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	var session supervisor.Session
	_, err = s.Send(ctx, &session, supervisor.Message{Text: "How long do I boil an egg?"}, func(e turn.Event) {
		if e.Kind == turn.Text {
			fmt.Printf("%s: %s\n", e.Agent, e.Text)
		}
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: general: Seven minutes.
}
