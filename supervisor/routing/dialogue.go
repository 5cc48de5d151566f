package routing

import (
	"embed"
	"strings"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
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
	// Request is [requestClassifier], kept here so that it comes from the cache.
	Request classifier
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
		Specific:   trainClassifier(phrases("specific_questions"), phrases("closing_questions"), byShape),
		Request:    requestClassifier(),
		Reply:      trainClassifier(phrases("replies"), requests, byShape),
		Introduces: trainClassifier(phrases("text_instructions"), phrases("preambles"), byShape),
	}
}

// answering returns how likely a message is the answer to the question before it.
func (d dialogue) answering(s sample) float32 {
	if s.question == "" || s.pasted {
		return 0
	}
	return d.Specific.probability(s.question) * d.Reply.probability(s.instruction)
}

var introduction = lazy.Regexp(`^([^:：\n]{2,90}?)(?::\s+|：| [-–—] )\S.{11}`)

// withoutText takes a short text out of a message such as "summarize this: we land at 3pm", since it would mislead the router.
func (d dialogue) withoutText(s sample) sample {
	const likely = 0.7
	isMark := func(r rune) bool { return r == ':' || r == '：' || r == '-' || r == '–' || r == '—' }
	if !strings.ContainsFunc(s.instruction, isMark) { // the pattern is slow, and a team may have many examples
		return s
	}
	m := introduction().FindStringSubmatch(s.instruction)
	if m != nil && d.Introduces.probability(m[1]) >= likely {
		s.instruction = m[1]
		s.pasted = true
	}
	return s
}

// lastQuestion returns the question that an answer ends with, or "".
func lastQuestion(answer string) string {
	const longest = 200
	const mostAfter = 40
	end := strings.LastIndexAny(answer, words.QuestionMarks)
	if end < 0 || len(answer)-end > mostAfter {
		return ""
	}
	all := sentences(text.Tail(answer[:end], longest))
	return all[len(all)-1]
}
