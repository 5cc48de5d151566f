package routing

import (
	"context"
	"errors"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/background"
)

// named is an encoder that can be told from another.
type named struct {
	compass
	name string
}

func (e named) ID() string { return e.name }

// sourceOf opens its encoder once downloaded is closed, or fails with err.
func sourceOf(name string, downloaded chan struct{}, err error) EncoderSource {
	return EncoderSource{Present: downloaded == nil, Open: func(context.Context) (Encoder, error) {
		if downloaded != nil {
			<-downloaded
		}
		return named{name: name}, err
	}}
}

func encodedFor(t *testing.T, team *agents.Team, smaller, larger EncoderSource) *encodedRouter {
	group := background.NewGroup()
	t.Cleanup(group.Stop)
	smaller.Larger = &larger
	router, err := New(team, Config{Encoder: smaller.Shared(), Background: group})
	if err != nil {
		t.Fatal(err)
	}
	return router.top.local.encoded
}

func checkFinalEncoder(t *testing.T, e *encodedRouter, want string) {
	t.Helper()
	router, err := e.await(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := router.meaning.id(); got != want {
		t.Errorf("the %s encoder routes, want the %s", got, want)
	}
}

func TestOnlyATeamWithFewExamplesTakesTheLargerEncoder(t *testing.T) {
	builtin, err := agents.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	alone := shop(0)
	alone.Agents = alone.Agents[:1]
	for team, want := range map[*agents.Team]string{shop(10): "larger", shop(300): "smaller", builtin: "smaller", alone: "smaller"} {
		checkFinalEncoder(t, encodedFor(t, team, sourceOf("smaller", nil, nil), sourceOf("larger", nil, nil)), want)
	}
}

func TestTheSmallerEncoderStandsInForTheLarger(t *testing.T) {
	for want, failure := range map[string]error{"larger": nil, "smaller": errors.New("offline")} {
		downloaded := make(chan struct{})
		e := encodedFor(t, shop(10), sourceOf("smaller", nil, nil), sourceOf("larger", downloaded, failure))
		e.load()
		<-e.usable
		if got := e.now().meaning.id(); got != "smaller" {
			t.Errorf("during the download the %s encoder routes", got)
		}
		close(downloaded)
		checkFinalEncoder(t, e, want)
	}
	damaged := sourceOf("larger", nil, errors.New("damaged"))
	checkFinalEncoder(t, encodedFor(t, shop(10), sourceOf("smaller", nil, nil), damaged), "smaller")
}

func TestNoEncoderStandsInOnceTheLargerIsDownloaded(t *testing.T) {
	downloaded := make(chan struct{})
	close(downloaded)
	larger := sourceOf("larger", downloaded, nil).Shared()
	checkFinalEncoder(t, encodedFor(t, shop(10), sourceOf("smaller", nil, nil), larger), "larger")
	unwanted := EncoderSource{Present: true, Open: func(context.Context) (Encoder, error) {
		t.Error("the smaller encoder was opened for a second router")
		return compass{}, nil
	}}
	checkFinalEncoder(t, encodedFor(t, shop(10), unwanted, larger), "larger")
}
