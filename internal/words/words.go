// Package words splits text into the words that routing and search compare.
package words

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// longest keeps hashes and encoded data from counting as words.
const longest = 48

// Fold returns s in lower case and without the accents of Latin, Greek and Cyrillic.
func Fold(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if '\u0300' <= r && r <= '\u036f' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(s)))
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// Split returns the folded words of s. Scripts that are written without spaces
// give each pair of neighbouring characters, and each Han character alone.
func Split(s string) []string {
	if isASCII(s) {
		return splitASCII(strings.ToLower(s))
	}
	var words []string
	for field := range strings.FieldsFuncSeq(Fold(s), isBreak) {
		for field != "" {
			first, _ := utf8.DecodeRuneInString(field)
			end := strings.IndexFunc(field, func(r rune) bool { return unspaced(r) != unspaced(first) })
			if end < 0 {
				end = len(field)
			}
			if unspaced(first) {
				words = appendPairs(words, []rune(field[:end]))
			} else if end <= longest {
				words = append(words, field[:end])
			}
			field = field[end:]
		}
	}
	return words
}

// splitASCII gives what the general way would, several times faster.
func splitASCII(folded string) (words []string) {
	start := 0
	for end := range len(folded) + 1 {
		if end < len(folded) && ('a' <= folded[end] && folded[end] <= 'z' || '0' <= folded[end] && folded[end] <= '9') {
			continue
		}
		if start < end && end-start <= longest {
			if words == nil {
				words = make([]string, 0, min(len(folded)/4+1, 1024))
			}
			words = append(words, folded[start:end])
		}
		start = end + 1
	}
	return words
}

func appendPairs(words []string, run []rune) []string {
	for i, r := range run {
		if len(run) == 1 || unicode.Is(unicode.Han, r) {
			words = append(words, string(r))
		}
		if i > 0 {
			words = append(words, string(run[i-1:i+1]))
		}
	}
	return words
}

func isBreak(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) }

// Hangul has spaces, but its particles stick to the word, so pairs suit it too.
func unspaced(r rune) bool {
	return r >= 0x0e00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan))
}

// Terms returns the words of s that are worth searching for, stemmed. Stored
// indexes are made of them, so a change here needs a migration that reindexes.
func Terms(s string) []string { return Stems{}.Terms(s) }

// Stems remembers words' stems, which are slow to find, from one text to the next.
type Stems map[string]string

// Terms is [Terms].
func (stems Stems) Terms(s string) (terms []string) {
	for _, word := range Split(s) {
		if Filler(word) {
			continue
		}
		terms = append(terms, stems.Stem(word))
	}
	return terms
}

// Stem is [Stem].
func (stems Stems) Stem(word string) string {
	stem, known := stems[word]
	if !known {
		stem = Stem(word)
		stems[word] = stem
	}
	return stem
}

// Stem returns the English stem of a folded word.
func Stem(word string) string {
	if len(word) <= 3 || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return word
	}
	return english.Stem(word, true)
}

// Filler reports whether a folded word says nothing about a text's subject.
func Filler(word string) bool {
	switch word {
	case "d", "ll", "m", "re", "ve", "didn", "doesn", "isn", "wasn", "aren", "couldn", "wouldn",
		"could", "would", "might", "also", "please", "thanks", "thank", "ok", "okay", "yes", "yeah", "hi", "hello", "hey":
		return true
	}
	return english.IsStopWord(word)
}

// Count returns about how many words s has. Where a script has no spaces, two characters count as a word.
func Count(s string) int {
	count := 0
	for field := range strings.FieldsSeq(s) {
		characters := 0
		for _, r := range field {
			if unspaced(r) {
				characters++
			}
		}
		count += max(1, characters/2)
	}
	return count
}

// Length returns about how many characters s would take in English. Bytes would make Russian twice as long as it is, and characters would make Chinese a third.
func Length(s string) int {
	const perUnspaced = 3
	if isASCII(s) {
		return len(s)
	}
	length := 0
	for _, r := range s {
		if unspaced(r) {
			length += perUnspaced
		} else {
			length++
		}
	}
	return length
}
