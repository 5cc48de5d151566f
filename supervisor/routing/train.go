package routing

import (
	"fmt"
	"math"
	"slices"
	"strings"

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
	layers  []layer
	// exact finds the example that decides a message with its very words.
	exact map[string]*example
	// overruled does the same for lessons, and comes first.
	overruled map[string]*example
}

type layer struct {
	examples   []example
	vocabulary vocabulary
	// words reads words alone, and both reads the sentence vector too.
	words, both linear
}

// example is a message whose agent is known.
type example struct {
	sample
	class     int
	weight    float32
	source    string
	vector    []float32
	corrected bool
}

// stay is the class of follow-ups.
func (l *Local) stay() int     { return len(l.agents) }
func (l *Local) fallback() int { return slices.Index(l.agents, l.roster.Default) }

// Train learns from the members' descriptions and the roster's cases, or finds the result in the cache.
func Train(r Roster, cache Cache) *Local {
	l := &Local{roster: r, exact: map[string]*example{}, support: make([]int, len(r.Members))}
	var own layer
	for i, m := range r.Members {
		l.agents = append(l.agents, m.Name)
		own.examples = append(own.examples, example{sample: sample{instruction: m.Description}, class: i, weight: 1, source: m.Name + "'s description"})
	}
	for _, c := range r.Cases {
		if e, ok := l.exampleOf(c); ok {
			own.examples = append(own.examples, e)
			l.support[e.class]++
		}
	}
	l.index(own.examples)
	written := len(own.examples)
	// A follow-up means nothing without the turn before. One that is marked with "?" answers a question.
	for _, line := range phrases("followups") {
		e := example{sample: sample{instruction: line}, class: l.stay(), weight: 1}
		if said, marked := strings.CutPrefix(line, "?"); marked {
			e.sample = sample{instruction: said, answering: 1}
		}
		own.examples = append(own.examples, e)
	}

	var trained struct {
		Vocabulary vocabulary
		Words      linear
		Dialogue   dialogue
	}
	key := contentKey(own.examples)
	cached := cache.load(r.Home, "words", key, &trained)
	if !cached {
		trained.Dialogue = trainDialogue(own.examples[len(r.Members):written])
	}
	l.dialogue = trained.Dialogue
	own.examples = slices.Clone(own.examples) // the index keeps their whole wording
	for i := len(r.Members); i < written; i++ {
		own.examples[i].sample = l.dialogue.withoutText(own.examples[i].sample)
	}
	if !cached {
		l.fitWords(&own)
		trained.Vocabulary = own.vocabulary
		trained.Words = own.words
		cache.save(r.Home, "words", key, trained)
	}
	own.vocabulary = trained.Vocabulary
	own.words = trained.Words
	l.layers = []layer{own}
	return l
}

// read makes a sample ready for the models.
func (l *Local) read(s sample, terms []term) reading {
	s.answering = max(s.answering, l.dialogue.answering(s))
	return reading{sample: s, terms: terms}
}

// exampleOf returns false for a case that needs several agents, or one that has left the team.
func (l *Local) exampleOf(c agents.Case) (example, bool) {
	conversation, _ := turn.ConversationOf(c) // it was checked when it was read
	class := slices.Index(l.agents, c.Agents[0])
	return example{sample: sampleOf(c.Input, conversation), class: class, weight: 1, source: c.Source}, class >= 0 && len(c.Agents) == 1
}

// wording is the same for two messages that differ only in case, accents and punctuation.
func wording(s sample) string {
	return fmt.Sprint(s.pasted, strings.Join(words.Split(s.instruction), " "))
}

// index lets examples decide messages with their wording, unless they disagree.
func (l *Local) index(examples []example) {
	for i, e := range examples {
		key := wording(e.sample)
		if other, seen := l.exact[key]; seen && (other == nil || other.class != e.class) || e.last != "" {
			l.exact[key] = nil
		} else {
			l.exact[key] = &examples[i]
		}
	}
}

// taught returns a router that has also learned lessons, which are oldest first.
func (l *Local) taught(lessons []turn.Lesson) *Local {
	const rehearsed = 300
	const overruling = 3
	taught := *l
	taught.overruled = map[string]*example{}
	taught.support = slices.Clone(l.support)
	var top layer
	for _, lesson := range lessons {
		e, ok := l.exampleOf(lesson.Case)
		if !ok || !lesson.Overrules() && l.roster.Trust == 0 {
			continue
		}
		// An example with the same words wins, unless it is the very one that the lesson overruled.
		if written := l.exact[wording(e.sample)]; written != nil && (!lesson.Overrules() || lesson.Sure != l.agents[written.class]) {
			continue
		}
		taught.support[e.class]++
		if l.meaning != nil && lesson.Encoder == l.meaning.ID() {
			e.vector = l.meaning.centre(lesson.Vector)
		}
		e.corrected = lesson.By == turn.ByUser
		e.weight = float32(l.roster.Trust)
		if lesson.Overrules() {
			e.weight = overruling
			taught.overruled[wording(e.sample)] = &e
		}
		learned := e
		learned.sample = l.dialogue.withoutText(e.sample)
		top.examples = append(top.examples, learned)
	}
	if top.examples == nil {
		return l
	}
	// Some of the team's own examples are gone over again, so that lessons do not wipe them out.
	own := l.layers[0].examples
	for i := range min(len(own), rehearsed) {
		e := own[i*len(own)/min(len(own), rehearsed)]
		e.source = ""
		top.examples = append(top.examples, e)
	}
	l.fitWords(&top)
	if l.meaning != nil {
		l.fitBoth(&top)
	}
	taught.layers = []layer{l.layers[0], top}
	return &taught
}

// fitWords trains a layer's vocabulary and word model, on top of l's layers.
func (l *Local) fitWords(top *layer) {
	texts := make([][]term, len(top.examples))
	for i, e := range top.examples {
		texts[i] = termsOf(e.instruction)
	}
	top.vocabulary = newVocabulary(texts)
	top.words = fit(l.labelledInputs(top, func(i int) reading { return l.read(top.examples[i].sample, texts[i]) }), top.vocabulary.size(), 0, l.stay()+1)
}

func (l *Local) fitBoth(top *layer) {
	width := 0
	inputs := l.labelledInputs(top, func(i int) reading {
		e := top.examples[i]
		width = max(width, len(e.vector))
		r := l.read(e.sample, termsOf(e.instruction))
		r.vector = e.vector
		r.deep = true
		return r
	})
	top.both = fit(inputs, top.vocabulary.size(), width, l.stay()+1)
}

// labelledInputs weighs examples so that having more of them counts for little.
func (l *Local) labelledInputs(top *layer, read func(i int) reading) []labelled {
	counts := make([]float64, l.stay()+1)
	for _, e := range top.examples {
		counts[e.class]++
	}
	mean := float64(len(top.examples)) / float64(len(counts))
	perAgent := (float64(len(top.examples)) - counts[l.stay()]) / float64(l.stay())
	inputs := make([]labelled, len(top.examples))
	for i, e := range top.examples {
		r := read(i)
		d := labelled{class: e.class}
		if e.class < l.stay() && e.last == l.agents[e.class] {
			// Among few examples, calling them all follow-ups would be the easy way out.
			d.stays = float32(min(1, perAgent/36))
		}
		d.weight = e.weight * float32(min(2, math.Sqrt(mean/counts[e.class])))
		if e.class == l.stay() { // or the follow-ups would drown a small team, and whoever spoke last would never let go
			d.weight = min(d.weight, float32(2*perAgent/counts[e.class]))
		}
		d.features, _ = top.vocabulary.vector(r.sample, r.terms)
		d.vector = r.vector
		d.offset = l.weigh(r).logits
		inputs[i] = d
	}
	return inputs
}
