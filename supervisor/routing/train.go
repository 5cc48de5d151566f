package routing

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/usher/usher/internal/parallel"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// Local routes in process. It never changes, so it is safe for concurrent use.
//
// What is learned from turns is a small layer over the team's own. So it costs
// little to train, and no cache ever holds anything from a conversation.
type Local struct {
	roster Roster
	agents []string
	// meaning is nil without an encoder.
	meaning  *meaning
	dialogue dialogue
	// support counts each agent's examples.
	support []int
	// modelWritten counts the examples that a model has written.
	modelWritten int
	// modelTaught counts the lessons that the routing model has given.
	modelTaught int
	// own is nil while it is being trained, and lessons is nil unless a user has some.
	own       *layer
	lessons   *taughtLayer
	rehearsal func() *rehearsal
	// unlabelled are the centred vectors of the user's earlier messages.
	unlabelled [][]float32
	// exact finds the example that decides a message with its very words.
	exact map[string]*example
	// overruled does the same for lessons, and comes first.
	overruled map[string]*example
}

// layer is what has been learned from the team's own files.
type layer struct {
	examples   []example
	vocabulary vocabulary
	// words reads words alone, and both reads the sentence vector too.
	words, both linear
}

// example is a message whose agent is known.
type example struct {
	sample
	class  int
	weight float32
	source string
	vector []float32
	// tokens is only set while a [tokenModel] is being made.
	tokens    []token
	corrected bool
}

// stay is the class of follow-ups.
func (l *Local) stay() int     { return len(l.agents) }
func (l *Local) fallback() int { return slices.Index(l.agents, l.roster.Default) }

// Train learns from the members' descriptions and the roster's cases, or finds the result in the cache.
func Train(r Roster, cache Cache) *Local {
	l := &Local{roster: r, exact: make(map[string]*example, len(r.Cases)), support: make([]int, len(r.Members))}
	followUps := phrases("followups")
	own := layer{examples: make([]example, 0, len(r.Members)+len(r.Cases)+len(followUps))}
	for i, m := range r.Members {
		l.agents = append(l.agents, m.Name)
		own.examples = append(own.examples, example{instruction: m.Description, class: i, weight: 1, source: m.Name + "'s description"})
	}
	instructions := cache.instructions(r)
	for _, c := range r.Cases {
		if e, ok := l.exampleOf(c, instructions); ok {
			own.examples = append(own.examples, e)
			l.support[e.class]++
			if c.ModelWritten {
				l.modelWritten++
			}
		}
	}
	written := len(own.examples)
	for i, m := range r.Members {
		for _, subject := range Subjects(m.Description) {
			own.examples = append(own.examples, example{instruction: subject, class: i, weight: 1, source: m.Name + "'s description"})
		}
	}
	// A follow-up means nothing without the turn before. One that is marked with "?" answers a question.
	for _, line := range followUps {
		e := example{instruction: line, class: l.stay(), weight: 1}
		if said, marked := strings.CutPrefix(line, "?"); marked {
			e.sample = sample{instruction: said, answering: 1}
		}
		own.examples = append(own.examples, e)
	}

	var trained struct {
		Vocabulary vocabulary
		Dialogue   dialogue
	}
	key := l.cacheKey(own.examples)
	var loading sync.WaitGroup
	var hasModel bool
	loading.Go(func() { hasModel = cache.loadModel(r.Home, "words", key, &own.words) })
	cached := cache.load(r.Home, "vocabulary", key, &trained)
	l.index(own.examples[:written])
	loading.Wait()
	cached = cached && hasModel
	if !cached {
		trained.Dialogue = trainDialogue(own.examples[len(r.Members):written])
	}
	l.dialogue = trained.Dialogue
	own.examples = slices.Clone(own.examples) // the index keeps their whole wording
	for i := len(r.Members); i < written; i++ {
		own.examples[i].sample = l.dialogue.withoutText(own.examples[i].sample)
	}
	if !cached {
		terms := termsOfAll(own.examples)
		trained.Vocabulary = newVocabulary(terms)
		inputs := l.inputsWith(own.examples, terms, trained.Vocabulary, false)
		own.words = fit(l.weighted(own.examples, inputs), trained.Vocabulary.size(), l.stay()+1)
		cache.keeping(r).saveModel(r.Home, "words", key, own.words)
		cache.keeping(r).save(r.Home, "vocabulary", key, trained)
	}
	own.vocabulary = trained.Vocabulary
	l.own = &own
	l.rehearsal = sync.OnceValue(l.rehearse)
	return l
}

// cacheKey is the same for two trainings only if their results are.
func (l *Local) cacheKey(examples []example) string {
	return fmt.Sprint(contentKey(examples), l.roster.Documented != nil)
}

// read makes a sample ready for the models.
func (l *Local) read(s sample, terms []term) reading {
	s.answering = max(s.answering, l.dialogue.answering(s))
	return reading{sample: s, terms: terms}
}

// exampleOf returns false for a case that needs several agents, or one that has left the team.
func (l *Local) exampleOf(c agents.Case, instructions map[string]string) (example, bool) {
	conversation, _ := turn.ConversationOf(c) // it was checked when it was read
	class := slices.Index(l.agents, c.Agents[0])
	return example{sample: sampleWith(instructions, c.Input, conversation), class: class, weight: 1, source: c.Source}, class >= 0 && len(c.Agents) == 1
}

// wording is the same for two messages that differ only in case, accents and punctuation.
func wording(s sample) string {
	return strconv.FormatBool(s.pasted) + strings.Join(words.Split(s.instruction), " ")
}

func wordingOf(message string) string { return wording(sampleOf(message, turn.Conversation{})) }

// index lets examples decide messages with their wording, unless they disagree.
func (l *Local) index(examples []example) {
	keys := make([]string, len(examples))
	parallel.Ranges(len(examples), func(from, to int) {
		for i := from; i < to; i++ {
			keys[i] = wording(examples[i].sample)
		}
	})
	for i, e := range examples {
		key := keys[i]
		if other, seen := l.exact[key]; seen && (other == nil || other.class != e.class) || e.last != "" {
			l.exact[key] = nil
		} else {
			l.exact[key] = &examples[i]
		}
	}
}

func termsOfAll(examples []example) [][]term {
	texts := make([][]term, len(examples))
	parallel.Ranges(len(examples), func(from, to int) {
		stems := words.Stems{}
		for i := from; i < to; i++ {
			texts[i] = termsWith(stems, examples[i].instruction)
		}
	})
	return texts
}

// inputsOf returns examples as a model reads them, with what l's own layer makes of each. Deep ones have their sentence vectors.
func (l *Local) inputsOf(examples []example, v vocabulary, deep bool) []labelled {
	return l.inputsWith(examples, termsOfAll(examples), v, deep)
}

func (l *Local) inputsWith(examples []example, terms [][]term, v vocabulary, deep bool) []labelled {
	inputs := make([]labelled, len(examples))
	parallel.Ranges(len(examples), func(from, to int) {
		for i := from; i < to; i++ {
			e := examples[i]
			r := l.read(e.sample, terms[i])
			if deep {
				r.vector = e.vector
				r.deep = true
			}
			features, _ := v.vector(r.sample, r.terms)
			if deep {
				l.meaning.weighTerms(features)
			}
			inputs[i] = labelled{features: features, vector: r.vector, class: e.class}
			if l.own != nil {
				inputs[i].offset = l.weigh(r).logits
			}
		}
	})
	return inputs
}

// weighted weighs the inputs of examples, in place, so that having more of them counts for little.
func (l *Local) weighted(examples []example, inputs []labelled) []labelled {
	const documentsAsExamples = 15
	counts := make([]float64, l.stay()+1)
	for _, e := range examples {
		counts[e.class]++
	}
	mean := float64(len(examples)) / float64(len(counts))
	perAgent := (float64(len(examples)) - counts[l.stay()]) / float64(l.stay())
	if l.roster.Documented != nil { // documents will win a change of subject, so follow-ups may count for more
		perAgent = max(perAgent, documentsAsExamples)
	}
	for i, e := range examples {
		d := &inputs[i]
		if e.class < l.stay() && e.last == l.agents[e.class] {
			// Among few examples, calling them all follow-ups would be the easy way out.
			d.stays = float32(min(1, perAgent/36))
		}
		d.weight = e.weight * float32(min(2, math.Sqrt(mean/counts[e.class])))
		if e.class == l.stay() { // or the follow-ups would drown a small team, and whoever spoke last would never let go
			d.weight = min(d.weight, float32(2*perAgent/counts[e.class]))
		}
	}
	return inputs
}
