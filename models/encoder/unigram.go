package encoder

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

// wordStart is the character that SentencePiece puts before each word.
const wordStart = "▁"

// unigram is SentencePiece's Unigram tokenizer, which covers each word with its likeliest pieces.
//
// The one library in pure Go that reads this format, sugarme/tokenizer 0.3, panics on combining
// accents, splits some Russian and Hindi differently, and takes milliseconds a sentence.
type unigram struct {
	pieces map[string]piece
	// longest is the length in bytes of the longest piece.
	longest int
	// unknown stands for characters that no piece has.
	unknown    piece
	start, end int
}

// piece is part of a word, with the logarithm of its probability.
type piece struct {
	token int32
	score float32
}

func loadUnigram(path string, size int) (*unigram, error) {
	const unknownPenalty = 10
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; only models with a WordPiece or a Unigram tokenizer can run", err)
	}
	// A turn may be waiting, and encoding/json takes several times as long over a quarter of a million pieces.
	model := gjson.GetBytes(data, "model")
	t := &unigram{pieces: make(map[string]piece, size)}
	var next int32
	model.Get("vocab").ForEach(func(_, entry gjson.Result) bool {
		text := entry.Get("0").Str
		score := float32(entry.Get("1").Num)
		t.pieces[text] = piece{token: next, score: score}
		t.longest = max(t.longest, len(text))
		t.unknown.score = min(t.unknown.score, score-unknownPenalty)
		next++
		return true
	})
	t.unknown.token = t.pieces["<unk>"].token
	t.start = int(t.pieces["<s>"].token)
	t.end = int(t.pieces["</s>"].token)
	if model.Get("type").Str != "Unigram" || int(next) > size || t.start == t.end {
		return nil, errors.New("there is no vocab.txt, and tokenizer.json is not the model's Unigram tokenizer")
	}
	for _, mark := range []string{"<s>", "</s>", "<unk>", "<pad>", "<mask>"} {
		delete(t.pieces, mark) // in a user's text they are only text
	}
	return t, nil
}

func (t *unigram) split(text string, mostTokens int) []int {
	tokens := []int{t.start}
	for word := range strings.FieldsSeq(norm.NFKC.String(strings.Map(visible, text))) {
		tokens = append(tokens, t.cover(wordStart+word)...)
		if len(tokens) >= mostTokens {
			break
		}
	}
	return append(tokens[:min(len(tokens), mostTokens-1)], t.end)
}

// visible drops control characters and turns invisible ones into spaces, as SentencePiece does.
func visible(r rune) rune {
	switch {
	case unicode.IsSpace(r) || '\u200b' <= r && r <= '\u200f' || strings.ContainsRune(wordStart+"\ufeff\ufffd", r):
		return ' '
	case unicode.IsControl(r):
		return -1
	}
	return r
}

// cover finds the likeliest pieces of a word by Viterbi's algorithm.
func (t *unigram) cover(word string) []int {
	// best[i] is the likeliest way to cover the first i bytes, by its last piece.
	type way struct {
		from  int
		token int32
		score float64
	}
	word = word[:min(len(word), passageTokens*t.longest)] // the rest could not be among the tokens that are read
	best := slices.Repeat([]way{{score: math.Inf(-1)}}, len(word)+1)
	best[0].score = 0
	for from := range word {
		_, first := utf8.DecodeRuneInString(word[from:])
		for to := from + first; to <= min(len(word), from+t.longest); to++ {
			p, known := t.pieces[word[from:to]]
			if !known && to > from+first {
				continue
			}
			if !known {
				p = t.unknown
			}
			if score := best[from].score + float64(p.score); score > best[to].score {
				best[to] = way{from: from, token: p.token, score: score}
			}
		}
	}
	var tokens []int
	for at := len(word); at > 0; at = best[at].from {
		token := best[at].token
		if token != t.unknown.token || tokens == nil || tokens[len(tokens)-1] != int(token) { // a run of unknown characters is one token
			tokens = append(tokens, int(token))
		}
	}
	slices.Reverse(tokens)
	return tokens
}
