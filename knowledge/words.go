package knowledge

import (
	"slices"

	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/knowledge/rank"
)

// wordSearch is BM25. It reads through every passage's terms, which takes about 20 ms
// for 100,000 passages, and leaves no index across files to be rebuilt after an edit.
type wordSearch struct {
	terms []queryTerm
	// places maps a term's hash to its index in terms.
	places map[uint32]int
	// maybe is 1 at each of those hashes modulo filterSize. It rules out nearly all other terms before the map is asked.
	maybe [filterSize]uint8
	// coverage and contextCoverage are set by score.
	coverage, contextCoverage []float32
}

// filterSize is small enough for the filter to stay in the processor's fastest cache.
const filterSize = 1 << 14

type queryTerm struct {
	// own is set for a term of the message.
	own bool
	// asked is set for a term of the message before.
	asked bool
	// context is the term's weight in the exchange before the message.
	context float64
	// having counts the passages that have it.
	having float64
}

func newWordSearch(message, lastMessage, lastAnswer string) *wordSearch {
	s := &wordSearch{places: map[uint32]int{}}
	stems := words.Stems{}
	each := func(text string, note func(*queryTerm)) {
		for _, hash := range slices.Compact(termsOf(text, stems)) {
			if _, known := s.places[hash]; !known {
				s.places[hash] = len(s.terms)
				s.maybe[hash%filterSize] = 1
				s.terms = append(s.terms, queryTerm{})
			}
			note(&s.terms[s.places[hash]])
		}
	}
	each(message, func(t *queryTerm) { t.own = true })
	each(lastMessage, func(t *queryTerm) {
		t.asked = true
		t.context++
	})
	each(lastAnswer, func(t *queryTerm) { t.context += 0.5 })
	return s
}

// hit is a term of the query that a passage has so many times, among length terms.
type hit struct {
	passage, term int32
	times, length uint16
}

// score returns each passage's score for the message, and for the exchange before it.
func (s *wordSearch) score(files []*file, total int) (own, context []float32) {
	hits, usualLength := s.find(files)
	rarities := make([]float64, len(s.terms))
	whole := 0.0
	wholeAsked := 0.0
	for i, t := range s.terms {
		rarities[i] = rank.Rarity(t.having, float64(total))
		if t.own {
			whole += rarities[i]
		}
		if t.asked {
			wholeAsked += rarities[i]
		}
	}
	own = make([]float32, total)
	context = make([]float32, total)
	s.coverage = make([]float32, total)
	s.contextCoverage = make([]float32, total)
	for _, h := range hits {
		t := s.terms[h.term]
		weight := rarities[h.term] * rank.Frequency(float64(h.times), float64(h.length), usualLength)
		context[h.passage] += float32(t.context * weight)
		if t.asked {
			s.contextCoverage[h.passage] += float32(rarities[h.term] / wholeAsked)
		}
		if t.own {
			own[h.passage] += float32(weight)
			s.coverage[h.passage] += float32(rarities[h.term] / whole)
		}
	}
	return own, context
}

func (s *wordSearch) find(files []*file) (hits []hit, usualLength float64) {
	var passage int32
	var candidates []uint32
	terms := 0
	for _, f := range files {
		for i := range f.content.entries {
			hashes := f.content.entries[i].Terms
			candidates = s.sift(hashes, candidates)
			for j, hash := range candidates {
				place, wanted := s.places[hash]
				switch {
				case !wanted:
				case j > 0 && candidates[j-1] == hash:
					hits[len(hits)-1].times++
				default:
					hits = append(hits, hit{passage: passage, term: int32(place), times: 1, length: uint16(len(hashes))})
					s.terms[place].having++
				}
			}
			terms += len(hashes)
			passage++
		}
	}
	return hits, float64(terms) / float64(max(passage, 1))
}

// sift returns the hashes that may be the query's, in the memory of spare. Its loop has no
// branch, since the processor would mispredict one for every term that is found.
func (s *wordSearch) sift(hashes, spare []uint32) []uint32 {
	kept := slices.Grow(spare[:0], len(hashes))[:len(hashes)]
	count := 0
	for _, hash := range hashes {
		kept[count] = hash
		count += int(s.maybe[hash%filterSize])
	}
	return kept[:count]
}
