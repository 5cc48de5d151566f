package agents

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/firebase/genkit/go/ai"
	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/agents/remote"
	"github.com/usher/usher/internal/cache"
	"github.com/usher/usher/internal/fetch"
	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/tools"
)

// cardWait is how long a team's start waits for a remote agent's card.
const cardWait = 5 * time.Second

// Remote is an agent on another server, which speaks A2A. Its settings may read the environment, as in ${NAME}.
type Remote struct {
	// URL is the server's, or that of the agent's card.
	URL     string
	Headers map[string]string

	cardRead sync.Once
	mu       sync.Mutex
	client   *remote.Client
}

// remoteReader reads a2a, which is a mapping or only its URL. Unless its file gives it history, the agent is sent none.
func (l *loader) remoteReader(shown string, a *Agent) strict.Reader {
	return func(node *yaml.Node) error {
		r := &Remote{URL: node.Value}
		a.Remote = r
		a.History = NoHistory
		if node.Kind != yaml.ScalarNode {
			if _, err := strict.Mapping(shown, node, fields{"url": &r.URL, "headers": &r.Headers}); err != nil {
				return err
			}
		}
		if err := checkURL(r.URL); err != nil {
			return fmt.Errorf("%s:%d: a2a: %w", shown, node.Line, err)
		}
		l.noteVariables(describe("the remote agent", r.URL), append(slices.Sorted(maps.Values(r.Headers)), r.URL)...)
		return nil
	}
}

// HasRemotes reports whether any of the team's agents is on another server.
func (t *Team) HasRemotes() bool {
	for _, a := range t.All() {
		if a.Remote != nil {
			return true
		}
	}
	return false
}

// ReadCards gives each remote agent the examples on its card, and the description there if it has none of its own. It does
// that once for each. Where a card cannot be read, the last one in cacheDir stands for it, and [Team.Notes] says so.
func (t *Team) ReadCards(ctx context.Context, cacheDir string) {
	ctx, cancel := context.WithTimeout(ctx, cardWait)
	defer cancel()
	var all sync.WaitGroup
	var notes sync.Mutex
	for path, a := range t.All() {
		if a.Remote == nil {
			continue
		}
		all.Go(func() {
			a.Remote.cardRead.Do(func() {
				if err := a.takeCard(ctx, cache.Dir(cacheDir).Sub("cards")); err != nil {
					notes.Lock()
					defer notes.Unlock()
					t.notes = append(t.notes, fmt.Sprintf("the card of %s cannot be read, so routing to it may suffer: %v", path, err))
				}
			})
		})
	}
	all.Wait()
}

func (a *Agent) takeCard(ctx context.Context, cards cache.Dir) error {
	var card remote.Card
	client, err := a.Remote.connect(ctx)
	if err == nil {
		card = client.Card()
		cards.Save(a.Remote.key(), "card", card)
	} else {
		cards.Load(a.Remote.key(), "card", &card)
	}
	a.Description = cmp.Or(a.Description, card.Description, a.Name)
	a.Examples = slices.Concat(a.Examples, card.Examples)
	return err
}

// key stands for the agent in the cache and in a session's state, where its address might give a secret away.
func (r *Remote) key() string {
	address := r.URL
	_ = expand(&address) // connecting reports that
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(address)))
}

// connect reads the card, unless that has been done.
func (r *Remote) connect(ctx context.Context) (*remote.Client, error) {
	r.mu.Lock()
	client := r.client
	r.mu.Unlock()
	if client != nil {
		return client, nil
	}
	address := r.URL
	headers, err := expandedCopy(r.Headers)
	if err := cmp.Or(err, expand(&address)); err != nil {
		return nil, err
	}
	client, err = remote.Connect(ctx, address, fetch.ClientFor(address, headers))
	if err != nil {
		return nil, r.hide(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.client = client
	return client, nil
}

func (r *Remote) hide(err error) error {
	return errors.New(fetch.Redact(fetch.Plainly(err).Error(), secretsIn(r.Headers)))
}

// Ask is a [Func] that has the remote agent answer. Each session has one conversation with it.
func (r *Remote) Ask(ctx context.Context, request Request, say func(string)) error {
	session, err := tools.SessionOf(ctx)
	if err != nil {
		return err
	}
	client, err := r.connect(ctx)
	if err != nil {
		return err
	}
	key := r.key()
	next, err := client.Send(ctx, session.State().Remotes[key], partsFor(request), say)
	if err != nil {
		err = cmp.Or(ctx.Err(), r.hide(err))
	}
	return cmp.Or(err, session.Change(func(state *tools.SessionState) error {
		remotes := map[string]tools.RemoteContext{}
		maps.Copy(remotes, state.Remotes)
		remotes[key] = next
		state.Remotes = remotes
		return nil
	}))
}

// partsFor returns the message, after any history that the agent is to have. The system text, which has the user's lasting facts, stays here.
func partsFor(request Request) []*ai.Part {
	last := len(request.Messages) - 1
	var lines []string
	for _, m := range request.Messages[:last] {
		if m.Role != ai.RoleSystem {
			lines = append(lines, strings.Replace(string(m.Role), "model", Assistant, 1)+": "+m.Text())
		}
	}
	if lines == nil {
		return request.Messages[last].Content
	}
	earlier := ai.NewTextPart("The conversation so far:\n" + strings.Join(lines, "\n") + "\n\nThe new message:\n")
	return append([]*ai.Part{earlier}, request.Messages[last].Content...)
}
