package tools

import (
	"context"
	"errors"
	"time"

	"github.com/firebase/genkit/go/ai"
)

// Fact is something that a user asked to have remembered across sessions.
type Fact struct {
	ID   int       `json:"id"`
	Text string    `json:"text"`
	Time time.Time `json:"time"`
}

// FactStore keeps each user's lasting facts.
type FactStore interface {
	Remember(ctx context.Context, user, fact string) (Fact, error)
	Forget(ctx context.Context, user, which string) (Fact, error)
}

var errShared = errors.New("no facts are kept through this interface, since several people may share it")

type factInput struct {
	Fact string `json:"fact"`
}

// Memory returns remember and forget, which keep the caller's lasting facts in store.
func Memory(store FactStore) []ai.Tool {
	return []ai.Tool{
		ai.NewTool("remember", "Keeps one short fact about the user for later conversations. Use it only when they ask.",
			func(ctx *ai.ToolContext, in factInput) (string, error) {
				if CallerOf(ctx).Shared {
					return "", errShared
				}
				f, err := store.Remember(ctx, CallerOf(ctx).User, in.Fact)
				return "Remembered: " + f.Text, err
			}),
		ai.NewTool("forget", "Forgets the remembered fact that holds these words. Use it only when the user asks.",
			func(ctx *ai.ToolContext, in factInput) (string, error) {
				if CallerOf(ctx).Shared {
					return "", errShared
				}
				f, err := store.Forget(ctx, CallerOf(ctx).User, in.Fact)
				return "Forgotten: " + f.Text, err
			}),
	}
}
