package routing

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/supervisor/turn"
)

// recipe is part of every key. Change it with the features or the training.
const recipe = "4"

// Cache is a folder for what has been computed from teams' files, or "" for
// none. A team has one file of each kind, which holds the key of its content and ends with a checksum.
// Nothing depends on it, so its errors are ignored.
type Cache string

func contentKey(examples []example) string {
	sum := sha256.New()
	w := bufio.NewWriter(sum)
	for _, e := range examples {
		fmt.Fprintln(w, len(e.instruction), e.sample, e.class)
	}
	_ = w.Flush() // a hash takes anything
	return fmt.Sprintf("%s %x", recipe, sum.Sum(nil))
}

func (c Cache) path(team, kind string) string {
	return filepath.Join(string(c), fmt.Sprintf("%.8x.%s", sha256.Sum256([]byte(team)), kind))
}

func (c Cache) load(team, kind, key string, into any) bool {
	if c == "" {
		return false
	}
	data, err := os.ReadFile(c.path(team, kind))
	if err != nil || len(data) < crc32.Size {
		return false
	}
	// Damaged weights would decode as well as any, and route wrongly without a word.
	content := data[:len(data)-crc32.Size]
	if crc32.ChecksumIEEE(content) != binary.BigEndian.Uint32(data[len(content):]) {
		return false
	}
	var stored string
	decoder := gob.NewDecoder(bytes.NewReader(content))
	return decoder.Decode(&stored) == nil && stored == key && decoder.Decode(into) == nil
}

func (c Cache) save(team, kind, key string, value any) {
	if c == "" || os.MkdirAll(string(c), 0o700) != nil {
		return
	}
	if kind == "words" {
		c.sweep()
	}
	f, err := os.CreateTemp(string(c), "*.part")
	if err != nil {
		return
	}
	defer os.Remove(f.Name())
	checksum := crc32.NewIEEE()
	encoder := gob.NewEncoder(io.MultiWriter(f, checksum))
	if errors.Join(encoder.Encode(key), encoder.Encode(value), binary.Write(f, binary.BigEndian, checksum.Sum32()), f.Close()) == nil {
		_ = os.Rename(f.Name(), c.path(team, kind))
	}
}

// sweep keeps the files of teams that are long gone from piling up.
func (c Cache) sweep() {
	const month = 30 * 24 * time.Hour
	entries, _ := os.ReadDir(string(c))
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > month {
			_ = os.Remove(filepath.Join(string(c), e.Name()))
		}
	}
}

// encode gives each example its vector. After an edit, only new texts are encoded.
func (c Cache) encode(ctx context.Context, team string, encoder Encoder, examples []example, progress func(done, total int)) error {
	known := map[uint64][]float32{}
	c.load(team, "vectors", encoder.ID(), &known)
	var missing []*example
	for i, e := range examples {
		examples[i].vector = known[hash(hashStart, e.instruction)]
		if examples[i].vector == nil {
			missing = append(missing, &examples[i])
		}
	}
	if missing == nil {
		return nil
	}
	var group errgroup.Group
	var done atomic.Int32
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, e := range missing {
		group.Go(func() error {
			if ctx.Err() == nil {
				e.vector = encoder.Encode(e.instruction)
				progress(int(done.Add(1)), len(missing))
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	clear(known)
	for _, e := range examples {
		if e.vector != nil {
			known[hash(hashStart, e.instruction)] = e.vector
		}
	}
	c.save(team, "vectors", encoder.ID(), known)
	return err
}

// savedReply is the routing model's decision on one request. Nothing of the request is kept but its hash.
type savedReply struct {
	Agents []string
	Route  turn.Route
	Usage  turn.Usage
}

func (c Cache) loadReply(key string) (reply savedReply, found bool) {
	found = c.replies().load(key, "reply", key, &reply)
	return reply, found
}

func (c Cache) saveReply(key string, reply savedReply) { c.replies().save(key, "reply", key, reply) }

// replies are many and tiny, so they have a folder that is not swept.
func (c Cache) replies() Cache {
	if c == "" {
		return ""
	}
	return Cache(filepath.Join(string(c), "replies"))
}
