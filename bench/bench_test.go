// Package bench measures what docs/performance.md reports. Run it with
//
//	go test ./bench -run '^$' -bench . -benchtime 1x
package bench

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/ushertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is the built-in team on an instant model and a database on disk.
type rig struct {
	*supervisor.Supervisor
	store *store.Store
	path  string
}

func newRig(b *testing.B, c supervisor.Config, script ushertest.Script) rig {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	g := genkit.Init(context.Background(), genkit.WithExperimental())
	ushertest.Define(g, "test/instant", script)
	r := rig{path: filepath.Join(b.TempDir(), "usher.db")}
	r.store = must(store.Open(b.Context(), r.path))
	c.Team = must(agents.Builtin())
	c.Model = "test/instant"
	c.Store = r.store
	r.Supervisor = must(supervisor.New(g, c))
	b.Cleanup(func() {
		r.Close()
		r.store.Close()
	})
	return r
}

// data opens a public data set under the folder USHER_DATA.
func data(b *testing.B, name string) *os.File {
	dir := os.Getenv("USHER_DATA")
	if dir == "" {
		b.Skip("USHER_DATA is not set")
	}
	f := must(os.Open(filepath.Join(dir, name)))
	b.Cleanup(func() { f.Close() })
	return f
}
