package routing

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math"
	"runtime"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/internal/cache"
	"github.com/usher/usher/supervisor/turn"
)

// recipe is part of every key. Change it with the features or the training, and then run go generate.
const recipe = "9"

// Cache is a folder for what has been computed from teams' files, or "" for
// none. A team has one file of each kind.
type Cache string

// contentKey is a hash of all that training reads: the examples, and the phrases of dialogue.
func contentKey(examples []example) string {
	sum := sha256.New()
	files, _ := fs.Glob(dialogueFiles, "dialogue/*") // only a bad pattern fails
	for _, name := range files {
		content, _ := dialogueFiles.ReadFile(name) // it has just been listed
		sum.Write(content)
	}
	var line []byte
	for _, e := range examples {
		line = strconv.AppendBool(line[:0], e.pasted)
		line = binary.AppendUvarint(line, uint64(e.class))
		line = binary.AppendUvarint(line, uint64(math.Float32bits(e.answering)))
		for _, text := range [...]string{e.instruction, e.last, e.question} {
			line = append(binary.AppendUvarint(line, uint64(len(text))), text...)
		}
		sum.Write(line)
	}
	return fmt.Sprintf("%s %x", recipe, sum.Sum(nil))
}

func fileOf(team, kind string) string {
	return fmt.Sprintf("%.8x.%s", sha256.Sum256([]byte(team)), kind)
}

func (c Cache) load(team, kind, key string, into any) bool {
	return pretrained(kind).Decode(key, into) || cache.Dir(c).Load(fileOf(team, kind), key, into)
}

// loadModel reads what [Cache.saveModel] has written.
func (c Cache) loadModel(team, kind, key string, m *linear) bool {
	if !c.load(team, kind, key, m) {
		return false
	}
	m.Sparse = pretrained(kind + "-weights").Floats(key)
	if m.Sparse == nil {
		m.Sparse = cache.Dir(c).Read(fileOf(team, kind+"-weights")).Floats(key)
	}
	return m.Sparse != nil
}

// saveModel gives the weights of the features a file of their own, since there may be millions.
func (c Cache) saveModel(team, kind, key string, m linear) {
	cache.Dir(c).SaveFloats(fileOf(team, kind+"-weights"), key, m.Sparse)
	m.Sparse = nil
	c.save(team, kind, key, m)
}

// keeping returns the cache that takes what is computed from a roster, which is none for a temporary one.
func (c Cache) keeping(r Roster) Cache {
	if r.Temporary {
		return ""
	}
	return c
}

func (c Cache) save(team, kind, key string, value any) {
	if kind == "words" {
		cache.Dir(c).Sweep()
	}
	cache.Dir(c).Save(fileOf(team, kind), key, value)
}

// instructions returns the instruction of each example that has a pasted text. Finding those trains a classifier, which would slow every start.
func (c Cache) instructions(roster Roster) map[string]string {
	var pasted []example
	for _, each := range roster.Cases {
		if Pasted(each.Input) {
			pasted = append(pasted, example{instruction: each.Input})
		}
	}
	found := map[string]string{}
	key := contentKey(pasted)
	if pasted == nil || c.load(roster.Home, "instructions", key, &found) {
		return found
	}
	for _, e := range pasted {
		found[e.instruction] = Instruction(e.instruction)
	}
	c.keeping(roster).save(roster.Home, "instructions", key, found)
	return found
}

// encode gives each example its vector, and its tokens if the team is to have a [tokenModel]. After an edit, only new texts are encoded.
func (c Cache) encode(ctx context.Context, roster Roster, embedder embedder, examples []example, progress func(done, total int)) error {
	key := fmt.Sprint(embedder.id(), !roster.withoutTokens)
	known := map[uint64]embedding{}
	c.load(roster.Home, "vectors", key, &known)
	var missing []*example
	for i, e := range examples {
		embedded := known[hash(hashStart, e.instruction)]
		examples[i].vector = embedded.Vector
		examples[i].tokens = embedded.Tokens
		if embedded.Vector == nil {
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
			if ctx.Err() != nil {
				return ctx.Err()
			}
			embedded := embedder.embed(e.instruction)
			e.vector = embedded.Vector
			if !roster.withoutTokens {
				e.tokens = embedded.Tokens
			}
			progress(int(done.Add(1)), len(missing))
			return nil
		})
	}
	err := group.Wait()
	clear(known)
	for _, e := range examples {
		if e.vector != nil {
			known[hash(hashStart, e.instruction)] = embedding{Vector: e.vector, Tokens: e.tokens}
		}
	}
	c.keeping(roster).save(roster.Home, "vectors", key, known)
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
func (c Cache) replies() Cache { return Cache(cache.Dir(c).Sub("replies")) }
