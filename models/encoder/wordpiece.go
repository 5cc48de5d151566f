package encoder

import (
	"errors"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// wordPiece is BERT's uncased tokenizer. It maps each piece to its token.
type wordPiece map[string]int

func loadWordPiece(path string, size int) (wordPiece, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t := make(wordPiece, size)
	id := 0
	for line := range strings.Lines(string(data)) {
		t[strings.TrimRight(line, "\r\n")] = id
		id++
	}
	if _, cased := t["The"]; cased || id > size || t["[CLS]"] == t["[SEP]"] {
		return nil, errors.New("vocab.txt is not the model's uncased WordPiece vocabulary")
	}
	return t, nil
}

func (t wordPiece) split(text string, mostTokens int) []int {
	var spaced strings.Builder
	for _, r := range norm.NFD.String(text) {
		switch {
		case unicode.IsSpace(r):
			spaced.WriteByte(' ')
		case unicode.In(r, unicode.Mn, unicode.Cc, unicode.Cf) || r == utf8.RuneError:
		case unicode.IsPunct(r) || unicode.Is(unicode.Han, r) || r < utf8.RuneSelf && unicode.IsSymbol(r):
			spaced.WriteString(" " + string(r) + " ")
		default:
			spaced.WriteRune(unicode.ToLower(r))
		}
	}
	start, end := t.marks()
	tokens := []int{start}
	for word := range strings.FieldsSeq(spaced.String()) {
		tokens = append(tokens, t.pieces(word)...)
		if len(tokens) >= mostTokens {
			break
		}
	}
	return append(tokens[:min(len(tokens), mostTokens-1)], end)
}

// marks returns the tokens that start and end a text. MPNet's vocabulary has marks of its own before all of BERT's pieces.
func (t wordPiece) marks() (start, end int) {
	if start, isMPNet := t["<s>"]; isMPNet {
		return start, t["</s>"]
	}
	return t["[CLS]"], t["[SEP]"]
}

// pieces covers a word with the longest known pieces from the left, or gives the unknown token.
func (t wordPiece) pieces(word string) (tokens []int) {
	unknown := []int{t["[UNK]"]}
	if utf8.RuneCountInString(word) > 100 {
		return unknown
	}
	for prefix := ""; word != ""; prefix = "##" {
		end := len(word)
		for ; end > 0; end-- {
			if token, ok := t[prefix+word[:end]]; ok {
				tokens = append(tokens, token)
				break
			}
		}
		if end == 0 {
			return unknown
		}
		word = word[end:]
	}
	return tokens
}

// knows reports whether a text is English. The vocabulary has most English words whole, and few of any other language's.
// English with many names or typing errors still has its commonest words, such as "the" and "my".
func (t wordPiece) knows(text string) bool {
	var all, strange, common int
	mostPieces := 1
	if len(strings.Fields(text)) <= 2 { // the vocabulary lacks even "refund", and here nothing else shows the language
		mostPieces = 2
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		all++
		switch {
		case english.IsStopWord(word):
			common++
		case len(word) > utf8.RuneCountInString(word) || len(t.pieces(word)) > mostPieces:
			strange++
		}
	}
	return 4*strange <= all || 4*common >= all
}
