// Package knowledge searches a team's documents, by words and by meaning together.
//
// Nothing has to be built first. Each search reads the files that have changed, words work
// at once, and the passages gain their vectors in the background.
package knowledge

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/internal/cache"
	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/knowledge/rank"
)

// Config is what a [Library] needs. A supervisor makes it.
type Config struct {
	// Dir is the team's folder, from which files are named.
	Dir string
	// CacheDir keeps passages and vectors, by the content of their files. Default none.
	CacheDir string
	Reader   *document.Reader
	// Embedder may be nil, and then words work alone.
	Embedder   *Embedder
	Background *background.Group
}

// Library has the documents of one team. It is safe for concurrent use.
type Library struct {
	config Config
	cache  cache.Dir

	// roots maps each path that has been searched to its *root.
	roots sync.Map
	// told has the faults that a search has reported.
	told sync.Map
	// embedding is held while passages are given vectors, and filling is set while that is done in the background.
	embedding sync.Mutex
	filling   atomic.Bool
	// awaited counts the callers of Complete, to whom the background gives way.
	awaited atomic.Int32
}

// New returns a library that has read nothing yet.
func New(c Config) *Library { return &Library{config: c, cache: cache.Dir(c.CacheDir)} }

// Embedder returns the library's, which may be nil.
func (l *Library) Embedder() *Embedder { return l.config.Embedder }

// Skipped is a file that cannot be searched.
type Skipped struct {
	File string `json:"file"`
	Why  string `json:"why"`
}

func (s Skipped) String() string { return s.File + " is skipped: " + s.Why }

// files returns those at the paths, each once: the documents, and the rest.
func (l *Library) files(ctx context.Context, paths []string, since time.Time) (documents []*file, skipped []*file, _ error) {
	seen := map[string]bool{}
	for _, path := range paths {
		r, _ := l.roots.LoadOrStore(path, &root{path: path})
		files, err := l.filesOf(ctx, r.(*root), since)
		if err != nil {
			return nil, nil, err
		}
		for _, f := range files {
			switch {
			case len(paths) > 1 && seen[f.path]:
			case f.fault != nil:
				skipped = append(skipped, f)
			default:
				documents = append(documents, f)
			}
			if len(paths) > 1 {
				seen[f.path] = true
			}
		}
	}
	return documents, skipped, nil
}

// Report says what an index holds.
type Report struct {
	Files    int `json:"files"`
	Passages int `json:"passages"`
	// Embedded counts the passages that have vectors.
	Embedded int       `json:"embedded"`
	Skipped  []Skipped `json:"skipped,omitempty"`
}

// Survey reads the documents at the paths, and counts them. It embeds nothing.
func (l *Library) Survey(ctx context.Context, paths []string) (Report, error) {
	documents, skipped, err := l.files(ctx, paths, time.Time{})
	r := Report{Files: len(documents)}
	for _, f := range documents {
		r.Passages += len(f.content.entries)
		r.Embedded += len(f.content.entries) - len(f.content.unembedded())
	}
	for _, f := range skipped {
		r.Skipped = append(r.Skipped, Skipped{File: f.name, Why: f.fault.Error()})
	}
	return r, err
}

// Complete returns when every passage at the paths has its vector, and works on all cores until then. Progress, if set,
// is told of each passage. The error is that of ctx, or says why words work alone.
func (l *Library) Complete(ctx context.Context, paths []string, progress func(done, total int)) error {
	documents, _, err := l.files(ctx, paths, time.Time{})
	if err != nil || documents == nil {
		return err
	}
	l.awaited.Add(1)
	defer l.awaited.Add(-1)
	return l.embed(ctx, documents, runtime.GOMAXPROCS(0), progress)
}

// Prepare reads the documents at the paths in the background, and begins to embed them.
func (l *Library) Prepare(paths []string) {
	l.config.Background.Go(context.Background(), func(ctx context.Context) {
		documents, _, _ := l.files(ctx, paths, time.Time{}) // a search will meet any fault
		l.embedLater(ctx, documents)
	})
}

// embedLater gives the documents their vectors in the background, and leaves half of the cores to the turns.
func (l *Library) embedLater(ctx context.Context, documents []*file) {
	if l.config.Embedder == nil || documents == nil || !l.filling.CompareAndSwap(false, true) { // the next search asks again
		return
	}
	l.config.Background.Go(ctx, func(ctx context.Context) {
		defer l.filling.Store(false)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		_ = l.embed(ctx, documents, max(1, runtime.GOMAXPROCS(0)/2), func(int, int) { // words go on working
			if l.awaited.Load() > 0 {
				cancel()
			}
		})
	})
}

func (l *Library) embed(ctx context.Context, documents []*file, workers int, progress func(done, total int)) error {
	embedder := l.config.Embedder
	if err := embedder.Await(ctx); err != nil {
		return err
	}
	l.embedding.Lock()
	defer l.embedding.Unlock()
	total := 0
	for _, f := range documents {
		f.content.readVectors(l.cache, embedder.ID())
		total += len(f.content.unembedded())
	}
	if total > 0 {
		l.cache.Sweep()
	}
	var group errgroup.Group
	var done atomic.Int32
	group.SetLimit(workers)
	for _, f := range documents {
		c := f.content
		places := c.unembedded()
		var left atomic.Int32
		left.Store(int32(len(places)))
		for _, i := range places {
			group.Go(func() error {
				if ctx.Err() == nil {
					c.vectors[i].Store(new(rank.Pack(embedder.Embed(c.entries[i].embedded()))))
				}
				if left.Add(-1) == 0 { // also after an interruption, so that a long document is not begun again
					c.saveVectors(l.cache, embedder.ID())
				}
				if progress != nil && ctx.Err() == nil {
					progress(int(done.Add(1)), total)
				}
				return nil
			})
		}
		if ctx.Err() != nil {
			break
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
