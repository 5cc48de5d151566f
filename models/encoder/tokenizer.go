package encoder

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// tokenizer is BERT's uncased WordPiece.
type tokenizer map[string]int

func loadTokenizer(path string, size int) (tokenizer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; only models with a WordPiece vocabulary can run", err)
	}
	t := make(tokenizer, size)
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

func (t tokenizer) split(text string) []int {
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
	tokens := []int{t["[CLS]"]}
	for word := range strings.FieldsSeq(spaced.String()) {
		tokens = append(tokens, t.pieces(word)...)
		if len(tokens) >= mostTokens {
			break
		}
	}
	return append(tokens[:min(len(tokens), mostTokens-1)], t["[SEP]"])
}

// pieces covers a word with the longest known pieces from the left, or gives the unknown token.
func (t tokenizer) pieces(word string) (tokens []int) {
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
