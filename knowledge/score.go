package knowledge

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/usher/usher/internal/parallel"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/knowledge/rank"
)

// These bound a search's cost, however long the messages.
const (
	queryBytes  = 900
	answerBytes = 600
)

// matching is the strength from which a passage is about the query.
const matching = 0.45

// scores are what a query makes of every passage of some files, which are numbered through them all.
type scores struct {
	files []*file
	// starts has the number of each file's first passage.
	starts []int
	fused  []float32
	// coverage is the share of the message's words that a passage has, by their rarity, and similarity that of their meanings.
	coverage, similarity []float32
	// inContext is the similarity to the message and the one before it together.
	inContext []float32
	// contextCoverage is the coverage of that earlier message.
	contextCoverage []float32
	// terms is how many search terms the message has. It is 0 for one with nothing to look up, such as "thanks".
	terms int
	// follows is set if there is a message before it, and asks if it is a question.
	follows, asks bool
}

func (s *scores) passage(at int) Passage {
	i, isStart := slices.BinarySearch(s.starts, at)
	if !isStart {
		i--
	}
	return s.files[i].content.entries[at-s.starts[i]].passage(s.files[i].name)
}

// strength says how surely a passage is about the message itself, from 0 to 1. Unlike a fused score, it does not depend on how bad the others are.
func (s *scores) strength(at int) float64 {
	if s.terms == 0 {
		return 0
	}
	coverage := s.coverage[at]
	if s.terms == 1 && s.similarity[at] != rank.Unknown { // one word may be shared by chance
		coverage /= 2
	}
	return strengthOf(coverage, s.similarity[at])
}

// matches reports whether a passage is about the message, or about the exchange that the message asks more of.
func (s *scores) matches(at int) bool {
	const faint = 0.2
	own := s.strength(at)
	mayBeFollowUp := s.follows && (s.asks || own >= faint)
	withContext := strengthOf(s.contextCoverage[at], s.inContext[at]) + own/2
	return own >= matching || mayBeFollowUp && withContext >= matching
}

func strengthOf(coverage, similarity float32) float64 {
	const unrelated = 0.1
	const related = 0.6
	byWords := float64(coverage)
	if similarity == rank.Unknown {
		return min(1, 1.5*byWords)
	}
	byMeaning := (float64(similarity) - unrelated) / (related - unrelated)
	return max(0, min(1, max(byMeaning, byWords, 0.6*byMeaning+0.6*byWords)))
}

func (l *Library) score(ctx context.Context, files []*file, q Query) *scores {
	s := &scores{files: files}
	total := 0
	for _, f := range files {
		s.starts = append(s.starts, total)
		total += len(f.content.entries)
	}
	message := text.Clip(q.Message, queryBytes)
	last := text.Clip(q.LastMessage, queryBytes/3)
	s.terms = len(words.Terms(message))
	s.follows = last != ""
	s.asks = strings.ContainsAny(message, "?？؟")
	var byMeaning, inContext []float32
	var meaning sync.WaitGroup
	meaning.Go(func() { byMeaning, inContext = l.similarities(ctx, s, total, message, last) })
	byWords := newWordSearch(message, last, text.Head(q.LastAnswer, answerBytes))
	own, contextual := byWords.score(files, total)
	meaning.Wait()
	s.coverage = byWords.coverage
	s.similarity = byMeaning
	s.inContext = inContext
	s.contextCoverage = byWords.contextCoverage
	s.fused = rank.Fuse(
		rank.Signal{Scores: own, Weight: 1},
		rank.Signal{Scores: contextual, Weight: 0.5},
		rank.Signal{Scores: byMeaning, Weight: 1},
		rank.Signal{Scores: inContext, Weight: 1},
	)
	return s
}

// similarities compares each passage with the message alone, and with the message and the last one together.
func (l *Library) similarities(ctx context.Context, s *scores, total int, message, last string) (alone, inContext []float32) {
	alone = slices.Repeat([]float32{rank.Unknown}, total)
	inContext = slices.Clone(alone)
	embedder := l.config.Embedder
	if total == 0 || !embedder.Ready() {
		l.embedLater(ctx, s.files)
		return alone, inContext
	}
	query := embedder.EmbedQuery(message)
	contextual := query
	if last != "" {
		contextual = embedder.EmbedQuery(message + " " + last)
	}
	packedQuery := rank.Pack(query)
	packedContextual := rank.Pack(contextual)
	id := embedder.ID()
	var incomplete atomic.Bool
	parallel.Ranges(total, func(from, to int) {
		for n, f := range s.files {
			start := s.starts[n]
			for at := max(from, start); at < min(to, start+len(f.content.vectors)); at++ {
				f.content.readVectors(l.cache, id)
				vector := f.content.vectors[at-start].Load()
				if vector == nil {
					incomplete.Store(true)
					continue
				}
				if query != nil {
					alone[at] = vector.Dot(packedQuery)
				}
				if contextual != nil {
					inContext[at] = vector.Dot(packedContextual)
				}
			}
		}
	})
	if incomplete.Load() {
		l.embedLater(ctx, s.files)
	}
	return alone, inContext
}
