package knowledge

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/usher/usher/internal/cache"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/knowledge/rank"
)

// recipe is part of every key in the cache. Change it with the readers, the splitting or the terms.
const recipe = "2"

// content is the passages of a file, whatever its name. They never change, and each gains a vector in time.
type content struct {
	hash    string
	entries []entry
	vectors []atomic.Pointer[rank.Vector]
	// loadVectors reads the cache's, once.
	loadVectors sync.Once
}

func newContent(hash string, entries []entry) *content {
	// A search reads all the terms in order, which is faster if they lie together.
	count := 0
	for _, e := range entries {
		count += len(e.Terms)
	}
	together := make([]uint32, 0, count)
	for i, e := range entries {
		together = append(together, e.Terms...)
		entries[i].Terms = together[len(together)-len(e.Terms):]
	}
	return &content{hash: hash, entries: entries, vectors: make([]atomic.Pointer[rank.Vector], len(entries))}
}

// contentOf reads a file's data, or finds in the cache what was made before of data with the same hash.
func (l *Library) contentOf(ctx context.Context, hash string, format document.Format, data []byte, stems words.Stems) (*content, error) {
	// Plain text of this size is split in less time than a file is written.
	const quick = 8 << 10
	worthCaching := len(data) > quick || format != document.Text && format != document.Markdown
	var entries []entry
	if worthCaching && l.cache.Load(hash, recipe, &entries) {
		return newContent(hash, entries), nil
	}
	sections, err := l.config.Reader.Read(ctx, format, data)
	if err != nil {
		return nil, err
	}
	entries = entriesOf(sections, stems)
	if worthCaching {
		l.cache.Save(hash, recipe, entries)
	}
	return newContent(hash, entries), nil
}

// inherit takes the vectors of the passages that an edit has left as they were.
func (c *content) inherit(before *content) {
	known := map[string]*rank.Vector{}
	for i, e := range before.entries {
		known[e.embedded()] = before.vectors[i].Load()
	}
	for i, e := range c.entries {
		c.vectors[i].Store(known[e.embedded()])
	}
}

// savedVectors are those of the passages at Places, one after another.
type savedVectors struct {
	Places  []int
	Numbers []byte
}

func (c *content) readVectors(dir cache.Dir, encoder string) {
	c.loadVectors.Do(func() {
		var saved savedVectors
		if !dir.Load(c.hash+"."+encoder, recipe, &saved) || len(saved.Places) == 0 {
			return
		}
		for i, vector := range slices.Collect(slices.Chunk(saved.Numbers, len(saved.Numbers)/len(saved.Places))) {
			c.vectors[saved.Places[i]].Store(new(rank.Unpack(vector)))
		}
	})
}

func (c *content) saveVectors(dir cache.Dir, encoder string) {
	var saved savedVectors
	for i := range c.vectors {
		if vector := c.vectors[i].Load(); vector != nil {
			saved.Places = append(saved.Places, i)
			saved.Numbers = vector.AppendTo(saved.Numbers)
		}
	}
	dir.Save(c.hash+"."+encoder, recipe, saved)
}

// unembedded returns the places of the passages that have no vector.
func (c *content) unembedded() (places []int) {
	for i := range c.vectors {
		if c.vectors[i].Load() == nil {
			places = append(places, i)
		}
	}
	return places
}
