package routing

import (
	"cmp"
	"math"
	"slices"

	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/supervisor/turn"
)

// DefaultThreshold is the confidence at which the local router is sure, unless a team sets its own.
const DefaultThreshold = 0.85

const (
	// FewExamples are too few to tell where an agent's subject ends.
	FewExamples = 5
	// With manyExamples for every agent, confidence overpromises less, and less of it is enough.
	manyExamples = 100
	// A message is familiar with knownShare of its letters in the vocabulary, or an example nearEnough in meaning.
	knownShare = 0.3
	nearEnough = 0.35
	// Words that favour an agent by more than wordsLean keep the encoder from being sure of another.
	wordsLean = 0.7
	// answerWeight is the evidence for staying that a clear answer to the last agent's question brings.
	answerWeight  = 4
	nearestWeight = 9
	// wordsWeight is the most that the model of words alone counts beside the encoder.
	wordsWeight = 0.7
	// modelWrittenCaution is how much of its gap to 1 the threshold closes if a model has written all the examples.
	modelWrittenCaution = 0.7
	// modelTaughtCaution is the same for lessons from the routing model.
	modelTaughtCaution = 0.35
)

// Guess is the local router's opinion.
type Guess struct {
	// Scores has every agent, the likeliest first.
	Scores []turn.Score
	// Parts are the requests of a message that clearly holds several for different agents.
	Parts []Choice
	// Sure is whether the guess can stand without the model.
	Sure bool
	// Recheck is set if it would be sure, but for an edit of the routing prompt.
	Recheck bool
	// Trained is set if an example has the message's very words.
	Trained bool
	// Several is set if the message seems to need more than one agent.
	Several bool
	Reason  string

	// vector is the message's, from the named encoder, if that was needed.
	vector  []float32
	encoder string
	// decided is set if an example or a lesson with these very words has chosen, and corrected if that is the user's correction.
	decided, corrected bool
	// followUp is set if it is sure because the message only follows up on the last answer.
	followUp bool
	// written is the agent whose example has these very words.
	written string
}

// Only is the guess in a team of one.
func Only(agent string) Guess {
	return Guess{Sure: true, Reason: "it is the only agent", Scores: []turn.Score{{Agent: agent, Confidence: 1}}}
}

// Agent is the best guess.
func (g Guess) Agent() string { return g.Scores[0].Agent }

// Choices are the hand-overs that the guess stands for.
func (g Guess) Choices() []Choice {
	if g.Parts != nil {
		return g.Parts
	}
	return []Choice{{Agent: g.Agent()}}
}

// Route is the guess as a turn records it.
func (g Guess) Route() turn.Route {
	return turn.Route{By: turn.ByLocal, Confidence: rounded(g.Scores[0].Confidence), Sure: g.Sure, Reason: g.Reason}
}

// RunnersUp returns the two likeliest agents other than the chosen one.
func (g Guess) RunnersUp(chosen string) (others []turn.Score) {
	for _, s := range g.Scores {
		if s.Agent != chosen && len(others) < 2 {
			others = append(others, turn.Score{Agent: s.Agent, Confidence: rounded(s.Confidence)})
		}
	}
	return others
}

// rescored returns scores, the highest first, whose confidences follow from new logits.
func rescored(scores []turn.Score, logit func(turn.Score) float64) []turn.Score {
	p := make([]float32, len(scores))
	for i, s := range scores {
		p[i] = float32(logit(s))
	}
	softmax(p)
	scores = slices.Clone(scores)
	for i := range scores {
		scores[i].Confidence = float64(p[i])
	}
	slices.SortStableFunc(scores, func(a, b turn.Score) int { return cmp.Compare(b.Confidence, a.Confidence) })
	return scores
}

func rounded(confidence float64) float64 { return math.Round(confidence*1000) / 1000 }

// Route guesses who should answer a message that follows c. Words decide the
// clear cases, and the encoder, if there is one, is asked about the rest.
func (l *Local) Route(message string, c turn.Conversation) Guess {
	if len(l.agents) == 1 {
		return Only(l.agents[0])
	}
	s := sampleOf(message, c)
	key := wording(s)
	s = l.dialogue.withoutText(s)
	r := l.read(s, termsOf(s.instruction))
	o := l.opinion(r)
	written, trained := l.exact[key]
	var g Guess
	if e := cmp.Or(l.overruled[key], written); e != nil && !o.bare && (e.last == s.last || o.stay < 0.5) {
		g = l.certain(o, e)
	} else {
		g = l.infer(r, o)
	}
	g.Trained = trained
	if written != nil {
		g.written = l.agents[written.class]
	}
	return g
}

func (l *Local) infer(r reading, o opinion) Guess {
	s := r.sample
	g := l.allowForOutnumbered(l.judge(o), r)
	if !g.Sure && l.meaning != nil {
		embedded := l.meaning.embed(s.instruction)
		r.vector = l.meaning.centre(embedded.Vector)
		r.tokens = embedded.Tokens
		r.deep = true
		deep := l.opinion(r)
		g = l.judge(deep)
		if g.Sure && deep.best != o.best && o.scores[0].Confidence > wordsLean && o.known >= knownShare {
			g.Sure = false
			g.Reason = "best guess: its words and its meaning point to different agents"
		}
		if g.Sure && !l.meaning.reads(s.instruction) {
			g.Sure = false
			g.Reason = "best guess: it does not seem to be English, which is all that the encoder reads"
		}
		g = l.allowForOutnumbered(g, r)
		g.vector = embedded.Vector
		g.encoder = l.meaning.id()
	}
	if parts, plain := l.parts(s); len(parts) > 1 {
		g.Sure = false
		g.Several = true
		g.Reason = "best guess: it seems to hold several requests"
		if plain && !s.pasted {
			g.Parts = parts
		}
	}
	return g
}

// reading is a sample made ready for the models.
type reading struct {
	sample
	terms  []term
	vector []float32
	// tokens is nil unless the message has just been encoded.
	tokens []token
	// deep selects the models that read the vector.
	deep bool
}

// evidence is what the layers make of a reading.
type evidence struct {
	logits []float32
	// known is how much of the text is in a vocabulary, and nearest is from [Local.nearest].
	known   float64
	nearest []float32
}

func (l *Local) weigh(r reading) evidence {
	e := evidence{logits: make([]float32, l.stay()+1)}
	features, known := l.own.vocabulary.vector(r.sample, r.terms)
	e.known = known
	l.own.words.addLogits(input{features: features}, e.logits)
	if r.deep {
		vek32.MulNumber_Inplace(e.logits, wordsWeight*l.meaning.wordShare)
		vek32.Add_Inplace(e.logits, l.meaning.priors)
		l.meaning.weighTerms(features)
		l.own.both.addLogits(input{features, r.vector}, e.logits)
	}
	if l.lessons != nil {
		e.known = max(e.known, l.lessons.addLogits(r, l.meaning, e.logits))
	}
	if r.vector != nil {
		// An agent's subjects lie in several clumps, which a linear model cannot see.
		e.nearest = l.nearest(r.vector)
		vek32.Add_Inplace(e.logits, vek32.MulNumber(e.nearest, nearestWeight))
	}
	return e
}

// opinion is evidence as probabilities.
type opinion struct {
	evidence
	scores []turn.Score
	best   int
	// stay is how likely the message is a mere follow-up, and follows whether the best agent spoke last.
	stay    float64
	follows bool
	bare    bool
	// understood is set unless the message could be taken for a follow-up merely because nothing in it is known.
	understood bool
}

func (l *Local) opinion(r reading) opinion {
	o := opinion{evidence: l.weigh(r), bare: r.instruction == ""}
	o.understood = o.known >= knownShare/2 || r.answering > 0.5 || r.vector != nil && o.nearest[l.stay()] >= nearEnough
	p := slices.Clone(o.logits)
	if r.deep { // its three kinds of evidence overlap, and their sum overstates them
		vek32.MulNumber_Inplace(p, 0.68)
	}
	p[l.stay()] += answerWeight * r.answering
	softmax(p)
	if r.tokens != nil && l.meaning.tokens != nil {
		l.addTokenEvidence(p, r.tokens)
	}
	if r.deep && l.unlabelled != nil {
		l.smooth(p, r.vector)
	}
	o.stay = float64(p[l.stay()])
	last := slices.Index(l.agents, r.last)
	if last >= 0 {
		p[last] += p[l.stay()]
	}
	p = p[:l.stay()]
	sum := vek32.Sum(p)
	for i, agent := range l.agents {
		o.scores = append(o.scores, turn.Score{Agent: agent, Confidence: float64(p[i] / sum)})
	}
	slices.SortStableFunc(o.scores, func(a, b turn.Score) int { return cmp.Compare(b.Confidence, a.Confidence) })
	o.best = slices.Index(l.agents, o.scores[0].Agent)
	o.follows = o.best == last
	return o
}

// judge decides whether an opinion is sure. A classifier is confident about
// strangers too, so the message must also be like something that it has seen.
func (l *Local) judge(o opinion) Guess {
	g := Guess{Scores: o.scores}
	threshold := l.threshold()
	switch {
	case o.scores[0].Confidence < threshold:
		g.Reason = "best guess: it is near the examples of several agents"
	case o.follows && o.stay >= threshold && o.understood && l.allAreKnown():
		g.Sure = true
		g.followUp = true
		g.Reason = "it follows up on the agent's last answer"
	case o.bare:
		g.Reason = "best guess: no request was found beside the pasted text"
	case l.support[o.best] < FewExamples:
		g.Reason = "best guess: the agent has few examples"
	case !l.familiar(o):
		g.Reason = "best guess: it is unlike any of the agent's examples"
	default:
		g.Sure = true
		g.Reason = "it reads like the agent's examples"
	}
	return g
}

// threshold is the confidence at which a guess is sure. It rises with the share of model-written examples:
// those are more alike than people's messages, so a router that has learned from them is too confident.
// It also rises with the share of lessons from the routing model, some of which are wrong.
func (l *Local) threshold() float64 {
	threshold := cmp.Or(l.roster.Threshold, DefaultThreshold)
	if slices.Min(l.support) >= manyExamples {
		threshold -= (1 - threshold) / 2
	}
	if l.roster.Threshold != 0 {
		return threshold
	}
	caution := modelWrittenCaution*float64(l.modelWritten) + modelTaughtCaution*float64(l.modelTaught)
	return threshold + (1-threshold)*caution/float64(max(l.allSupport(), 1))
}

// allSupport counts the examples and lessons of all agents.
func (l *Local) allSupport() (examples int) {
	for _, n := range l.support {
		examples += n
	}
	return examples
}

// allAreKnown reports whether every agent has enough examples, or else documents, to show where its subject ends.
func (l *Local) allAreKnown() bool {
	for i, agent := range l.agents {
		if l.support[i] < FewExamples && !slices.Contains(l.roster.Documented, agent) {
			return false
		}
	}
	return true
}

func (l *Local) familiar(o opinion) bool {
	// Strangers belong to the default agent, unless they may be another language, or for an agent with few examples.
	welcome := (o.best == l.fallback() || o.follows) && l.allAreKnown()
	if o.nearest == nil {
		return o.known >= knownShare
	}
	// Unknown letters are no sign of a stranger to an encoder that reads other languages.
	readable := o.known >= knownShare/2 || l.meaning.multilingual()
	return o.nearest[o.best] >= nearEnough && readable || welcome && o.known >= knownShare
}

// certain is the guess for a message that has an example's very words.
func (l *Local) certain(o opinion, e *example) Guess {
	g := Guess{Sure: true, decided: true, corrected: e.corrected, Reason: "it has the words of " + e.source, Scores: []turn.Score{{Agent: l.agents[e.class], Confidence: 1}}}
	for _, s := range o.scores {
		if s.Agent != g.Agent() {
			g.Scores = append(g.Scores, turn.Score{Agent: s.Agent})
		}
	}
	return g
}

// parts returns the agents that the message's clauses ask for, each with its
// clauses, and whether all of those are clear.
func (l *Local) parts(s sample) (parts []Choice, plain bool) {
	clauses := l.dialogue.requests(s.instruction)
	if len(clauses) < 2 {
		return nil, false
	}
	plain = true
	for _, clause := range clauses {
		o := l.opinion(reading{instruction: clause, terms: termsOf(clause)})
		best := o.scores[0]
		plain = plain && l.judge(o).Sure
		if best.Confidence < 0.6 {
			continue
		}
		if at := slices.IndexFunc(parts, func(c Choice) bool { return c.Agent == best.Agent }); at >= 0 {
			parts[at].Task += "; " + clause
		} else {
			parts = append(parts, Choice{Agent: best.Agent, Task: clause})
		}
	}
	return parts, plain
}

// Among returns the guess among some of the agents, after another has returned the message. It is never sure.
func (g Guess) Among(agents []string) Guess {
	g.Scores = slices.DeleteFunc(slices.Clone(g.Scores), func(s turn.Score) bool { return !slices.Contains(agents, s.Agent) })
	total := 0.0
	for _, s := range g.Scores {
		total += s.Confidence
	}
	for i := range g.Scores {
		g.Scores[i].Confidence /= max(total, 1e-12)
	}
	return Guess{Scores: g.Scores, Reason: "best guess among the agents that have not handed it back", vector: g.vector, encoder: g.encoder}
}
