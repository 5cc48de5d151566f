package cmd

import (
	"context"
	"os"

	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/supervisor"
)

// underGenkit reports whether "genkit start" has started us, for its Developer UI.
func underGenkit() bool { return os.Getenv("GENKIT_ENV") == "dev" }

// defineAskFlow lets "genkit flow:run ask" take a turn in a new session.
func (a *app) defineAskFlow(s *supervisor.Supervisor) {
	type answer struct {
		Agent   string `json:"agent"`
		Text    string `json:"text"`
		Status  string `json:"status"`
		Session string `json:"session"`
	}
	genkit.DefineFlow(a.genkit, "ask", func(ctx context.Context, message string) (answer, error) {
		r, err := s.Send(a.as(ctx), new(supervisor.Session), supervisor.Message{Text: message}, nil)
		if err != nil {
			return answer{}, err
		}
		return answer{r.Agent(), r.Text(), string(r.Status), r.Session}, nil
	})
}
