package routing

import (
	"slices"

	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/supervisor/turn"
)

// rehearsal is some of the team's own examples, which are gone over again beside a
// user's lessons so that those do not wipe them out. All users share it.
type rehearsal struct {
	vocabulary vocabulary
	examples   []example
	// words and both are the examples as the two models read them.
	words, both []labelled
}

// taughtLayer is what one user's lessons add to the team's own layer.
//
// A model's weights would take megabytes for each user. But training only ever adds
// multiples of its inputs to them, so the layer keeps those multiples, which take kilobytes.
type taughtLayer struct {
	rehearsal *rehearsal
	examples  []example
	// vocabulary has the terms that only the lessons have, over the rehearsal's.
	vocabulary vocabulary
	// inputs are the lessons'. They are numbered before the rehearsal's.
	inputs      []input
	words, both []multiple
}

// multiple is how much of one input a class's weights hold.
type multiple struct {
	input, class int32
	times        float32
}

func (l *Local) rehearse() *rehearsal {
	const most = 300
	own := l.own.examples
	r := new(rehearsal)
	for i := range min(len(own), most) {
		r.examples = append(r.examples, own[i*len(own)/min(len(own), most)])
	}
	r.vocabulary = newVocabulary(termsOfAll(r.examples))
	r.words = l.inputsOf(r.examples, r.vocabulary, false)
	if l.meaning != nil {
		r.both = l.inputsOf(r.examples, r.vocabulary, true)
	}
	return r
}

// taught returns a router that has also learned lessons, which are oldest first.
func (l *Local) taught(lessons []turn.Lesson) *Local {
	const overruling = 3
	if len(lessons) == 0 {
		return l
	}
	taught := *l
	taught.overruled = map[string]*example{}
	taught.support = slices.Clone(l.support)
	var examples []example
	for _, lesson := range lessons {
		e, ok := l.exampleOf(lesson.Case, nil)
		if !ok || !lesson.Overrules() && l.roster.Trust == 0 {
			continue
		}
		// An example with the same words wins, unless it is the very one that the lesson overruled.
		if written := l.exact[wording(e.sample)]; written != nil && (!lesson.Overrules() || lesson.Sure != l.agents[written.class]) {
			continue
		}
		taught.support[e.class]++
		if lesson.By == turn.ByModel {
			taught.modelTaught++
		}
		if l.meaning != nil && lesson.Encoder == l.meaning.id() {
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
		examples = append(examples, learned)
	}
	if examples == nil {
		return l
	}
	taught.lessons = l.fitLessons(examples)
	return &taught
}

func (l *Local) fitLessons(lessons []example) *taughtLayer {
	r := l.rehearsal()
	t := &taughtLayer{rehearsal: r, examples: lessons, vocabulary: r.vocabulary.extended(termsOfAll(lessons), len(r.examples))}
	all := slices.Concat(lessons, r.examples)
	inputs := slices.Concat(l.inputsOf(lessons, t.vocabulary, false), r.words)
	t.words = fitMultiples(l.weighted(all, inputs), t.vocabulary.size(), l.stay()+1)
	if l.meaning != nil {
		inputs = slices.Concat(l.inputsOf(lessons, t.vocabulary, true), r.both)
		t.both = fitMultiples(l.weighted(all, inputs), t.vocabulary.size(), l.stay()+1)
	}
	for _, d := range inputs[:len(lessons)] {
		t.inputs = append(t.inputs, d.input)
	}
	return t
}

// fitMultiples trains a model, and returns it as multiples of its inputs, in their order.
func fitMultiples(inputs []labelled, features, classes int) (multiples []multiple) {
	const negligible = 0.02
	times := matrix(len(inputs), classes)
	newLinear(inputs, features, classes).train(inputs, func(input, class int, step float32) { times[input][class] += step })
	for input, row := range times {
		for class, n := range row {
			if max(n, -n) >= negligible {
				multiples = append(multiples, multiple{input: int32(input), class: int32(class), times: n})
			}
		}
	}
	return slices.Clone(multiples) // without the room that append has left
}

// addLogits adds the layer's evidence for each class to logits, and returns how much of the text its vocabulary knows.
func (t *taughtLayer) addLogits(r reading, m *meaning, logits []float32) (known float64) {
	features, known := t.vocabulary.vector(r.sample, r.terms)
	if r.deep {
		m.weighTerms(features)
	}
	values := make([]float32, t.vocabulary.size())
	for _, f := range features {
		values[f.index] = f.value
	}
	multiples := t.words
	rehearsed := t.rehearsal.words
	if r.deep {
		multiples = t.both
		rehearsed = t.rehearsal.both
	}
	var likeness float32
	for i, each := range multiples {
		switch at := int(each.input); {
		case i > 0 && multiples[i-1].input == each.input:
		case at < len(t.inputs):
			likeness = t.inputs[at].dot(values, r.vector)
		default:
			likeness = rehearsed[at-len(t.inputs)].dot(values, r.vector)
		}
		logits[each.class] += each.times * likeness
	}
	return known
}

// dot is the product with another input, given as the values of all its features and its vector.
func (in input) dot(values, vector []float32) (sum float32) {
	for _, f := range in.features {
		sum += f.value * values[f.index]
	}
	if in.vector != nil && vector != nil {
		sum += vek32.Dot(in.vector, vector)
	}
	return sum
}
