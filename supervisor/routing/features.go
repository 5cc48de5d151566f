package routing

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"
)

// sample is a message as the local router sees it.
type sample struct {
	instruction string
	pasted      bool
	// last is the agent that spoke last, and question is the one that it ended with, if any.
	last, question string
	// answering is how likely the message is the answer to that question.
	answering float32
}

func sampleOf(message string, c turn.Conversation) sample { return sampleWith(nil, message, c) }

// sampleWith is [sampleOf] where the instructions of some messages are known already.
func sampleWith(instructions map[string]string, message string, c turn.Conversation) sample {
	instruction, known := instructions[message]
	if !known {
		instruction = Instruction(message)
	}
	last := c.LastAnswer()
	return sample{instruction: instruction, pasted: Pasted(message), last: last.Agent, question: lastQuestion(last.Text)}
}

// A term is a hash of a word, a pair of words or a run of letters. Its lowest bit says which group it is in.
type term = uint64

const (
	ofWords, ofLetters = 0, 1
	hashStart          = 14695981039346656037
)

// hash is FNV-1a, written out so that one hash can be continued without allocating.
func hash(h uint64, s string) uint64 {
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	return h
}

// termsOf returns the sorted terms of a text, with repeats.
func termsOf(instruction string) []term { return termsWith(words.Stems{}, instruction) }

// termsWith is [termsOf] for one of many texts, which share their stems.
func termsWith(stems words.Stems, instruction string) []term {
	terms := make([]term, 0, 3*len(instruction))
	previous := hash(hashStart, "^")
	for _, word := range words.Split(instruction) {
		word = strings.Map(func(r rune) rune {
			if '0' <= r && r <= '9' {
				return '0' // which number it is seldom matters
			}
			return r
		}, word)
		stem := stems.Stem(word)
		own := hash(hashStart, stem)
		terms = append(terms, own<<1|ofWords, hash(hash(previous, " "), stem)<<1|ofWords)
		previous = own
		terms = appendLetterTerms(terms, word)
	}
	slices.Sort(terms)
	return terms
}

// appendLetterTerms adds a word's runs of three to five letters.
func appendLetterTerms(terms []term, word string) []term {
	padded := " " + word + " "
	for n := 3; n <= 5; n++ {
		for i := 0; i+n <= len(padded); i++ {
			terms = append(terms, hash(hashStart, padded[i:i+n])<<1|ofLetters)
		}
	}
	return terms
}

type feature struct {
	index int32
	value float32
}

// The first features describe a message's shape and not its words.
const (
	biasFeature = iota
	pastedFeature
	barePasteFeature
	answeringFeature
	shortFeature
	shapeFeatures
)

// vocabulary gives the terms of the training texts their indexes and TF-IDF weights.
type vocabulary struct {
	// Terms are sorted, and IDF is in the same order.
	Terms []term
	IDF   []float32
	// Unseen is the weight of a term that no training text has.
	Unseen float32
	// under, if set, has the terms whose indexes come before those of Terms.
	under *vocabulary
}

func newVocabulary(texts [][]term) vocabulary { return vocabularyOf(texts, len(texts), nil) }

// extended returns a vocabulary of the terms of further texts, over v, which was made of so many.
func (v *vocabulary) extended(texts [][]term, earlier int) vocabulary {
	return vocabularyOf(texts, earlier+len(texts), v)
}

func vocabularyOf(texts [][]term, total int, under *vocabulary) vocabulary {
	counts := map[term]int{}
	for _, terms := range texts {
		runs(terms, func(t term, _ int) { counts[t]++ })
	}
	idf := func(count int) float32 { return float32(1 + math.Log(float64(1+total)/float64(1+count))) }
	v := vocabulary{Unseen: idf(0), under: under}
	for _, t := range slices.Sorted(maps.Keys(counts)) {
		if _, _, known := under.find(t); !known {
			v.Terms = append(v.Terms, t)
			v.IDF = append(v.IDF, idf(counts[t]))
		}
	}
	return v
}

// find returns a term's index among the features, and its weight. A nil vocabulary has no terms.
func (v *vocabulary) find(t term) (index int, idf float32, found bool) {
	if v == nil {
		return 0, 0, false
	}
	if at, found := slices.BinarySearch(v.Terms, t); found {
		return v.size() - len(v.Terms) + at, v.IDF[at], true
	}
	return v.under.find(t)
}

func runs(sorted []term, each func(t term, count int)) {
	for start := 0; start < len(sorted); {
		end := start + 1
		for end < len(sorted) && sorted[end] == sorted[start] {
			end++
		}
		each(sorted[start], end-start)
		start = end
	}
}

func (v vocabulary) size() int {
	if v.under != nil {
		return v.under.size() + len(v.Terms)
	}
	return shapeFeatures + len(v.Terms)
}

// vector returns a sample's features, and the share of its terms' weight that
// the vocabulary knows. Unknown terms still count towards the vector's length,
// so a text that is mostly strange gives weak evidence and not confident noise.
func (v vocabulary) vector(s sample, terms []term) (features []feature, known float64) {
	var all, seen [2]float64
	features = make([]feature, 0, len(terms)+shapeFeatures)
	groups := make([]uint8, 0, len(terms))
	runs(terms, func(t term, count int) {
		index, idf, found := v.find(t)
		weight := v.Unseen
		if count > 1 {
			weight *= float32(1 + math.Log(float64(count)))
		}
		if found {
			weight *= idf / v.Unseen
			features = append(features, feature{int32(index), weight})
			groups = append(groups, uint8(t&1))
			seen[t&1] += float64(weight * weight)
		}
		all[t&1] += float64(weight * weight)
	})
	for i, group := range groups {
		features[i].value /= float32(math.Sqrt(seen[group] + all[group])) // both groups together have length 1
	}
	const shapeWeight = 0.5
	for index, present := range [shapeFeatures]bool{
		biasFeature: true, pastedFeature: s.pasted, barePasteFeature: s.instruction == "",
		shortFeature: s.short(),
	} {
		if present {
			features = append(features, feature{int32(index), shapeWeight})
		}
	}
	if s.answering > 0 {
		features = append(features, feature{answeringFeature, s.answering * shapeWeight})
	}
	return features, seen[ofLetters] / max(all[ofLetters], 1e-9)
}

func (s sample) short() bool { return words.Count(s.instruction) <= 3 && !s.pasted }
