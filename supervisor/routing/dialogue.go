package routing

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"
)

// dialogueFiles hold model-written phrases, one a line, that conversations have whatever their subject.
//
//go:embed dialogue
var dialogueFiles embed.FS

func phrases(name string) []string {
	content, _ := dialogueFiles.ReadFile("dialogue/" + name + ".txt") // a test reads them all
	return strings.Split(strings.TrimSpace(string(content)), "\n")
}

// dialogue tells whether a message answers the question that the last agent ended with, and whether it
// holds a text to work on. It learns that from phrases in many languages, and from the team's own examples.
type dialogue struct {
	// Specific tells a question that needs an answer, such as "Which day?", from a courtesy, such as "Anything else?".
	Specific classifier
	// Reply tells an answer, such as "Thursday", from a request of its own.
	Reply classifier
	// Introduces tells the words before a colon that ask for work on a text, such as "translate this", from a preamble, such as "quick question".
	Introduces classifier
}

// classifier gives the probability that a text is of one of two kinds.
type classifier struct {
	Vocabulary vocabulary
	Model      linear
}

func trainDialogue(examples []example) dialogue {
	const mostOwn = 150
	// A message that opens a conversation answers nothing, and shows what requests look like in the team's language.
	var openings []string
	for _, e := range examples {
		if e.last == "" {
			openings = append(openings, e.instruction)
		}
	}
	requests := phrases("requests")
	for i := range min(len(openings), mostOwn) {
		requests = append(requests, openings[i*len(openings)/min(len(openings), mostOwn)])
	}
	return dialogue{
		Specific:   trainClassifier(phrases("specific_questions"), phrases("closing_questions")),
		Reply:      trainClassifier(phrases("replies"), requests),
		Introduces: trainClassifier(phrases("text_instructions"), phrases("preambles")),
	}
}

func trainClassifier(positive, negative []string) classifier {
	texts := slices.Concat(positive, negative)
	terms := make([][]term, len(texts))
	for i, t := range texts {
		terms[i] = shapedTerms(t)
	}
	c := classifier{Vocabulary: newVocabulary(terms)}
	inputs := make([]labelled, len(texts))
	for i, t := range texts {
		inputs[i] = labelled{input: c.input(t, terms[i]), weight: float32(len(texts)) / float32(2*len(positive))}
		if i >= len(positive) {
			inputs[i].class = 1
			inputs[i].weight = float32(len(texts)) / float32(2*len(negative))
		}
	}
	c.Model = fit(inputs, c.Vocabulary.size(), 2)
	return c
}

// shapedTerms adds to a text's terms what it looks like in any language: its length, and whether it asks.
func shapedTerms(text string) []term {
	shape := fmt.Sprint("length", min(len(strings.Fields(text))/3, 3))
	terms := append(termsOf(text), hash(hashStart, shape)<<1|ofWords)
	if strings.ContainsAny(text, questionMarks) {
		terms = append(terms, slices.Repeat([]term{hash(hashStart, "?")<<1 | ofWords}, 4)...)
	}
	slices.Sort(terms)
	return terms
}

func (c classifier) input(text string, terms []term) input {
	features, _ := c.Vocabulary.vector(sample{instruction: text}, terms)
	return input{features: features}
}

func (c classifier) probability(text string) float32 {
	p := make([]float32, 2)
	c.Model.addLogits(c.input(text, shapedTerms(text)), p)
	softmax(p)
	return p[0]
}

// answering returns how likely a message is the answer to the question before it.
func (d dialogue) answering(s sample) float32 {
	if s.question == "" || s.pasted {
		return 0
	}
	return d.Specific.probability(s.question) * d.Reply.probability(s.instruction)
}

var introduction = regexp.MustCompile(`^([^:：\n]{2,90}?)(?::\s+|：| [-–—] )\S.{11}`)

// withoutText takes a short text out of a message such as "summarize this: we land at 3pm", since it would mislead the router.
func (d dialogue) withoutText(s sample) sample {
	const likely = 0.7
	m := introduction.FindStringSubmatch(s.instruction)
	if m != nil && d.Introduces.probability(m[1]) >= likely {
		s.instruction = m[1]
		s.pasted = true
	}
	return s
}

const questionMarks = "?？؟"

// lastQuestion returns the question that an answer ends with, or "".
func lastQuestion(answer string) string {
	const longest = 200
	const mostAfter = 40
	end := strings.LastIndexAny(answer, questionMarks)
	if end < 0 || len(answer)-end > mostAfter {
		return ""
	}
	all := sentences(text.Tail(answer[:end], longest))
	return all[len(all)-1]
}
