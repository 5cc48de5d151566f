// Package text reads, shortens and cleans the text that people and models give us.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads r as UTF-8, or as its byte-order mark says.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, xunicode.BOMOverride(xunicode.UTF8.NewDecoder()))
}

// Read returns all of a file, decoded, with Unix line ends.
func Read(r io.Reader) (string, error) {
	data, err := io.ReadAll(transform.NewReader(r, xunicode.BOMOverride(encoding.UTF8Validator)))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", 1+bytes.Count(data, []byte("\n")))
	}
	return Newlines(string(data)), err
}

// Newlines turns every kind of line end into \n.
func Newlines(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
}

// Head returns the start of s, in at most n bytes of whole characters.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:max(n, 0)]
}

// Tail returns the end of s, in at most n bytes of whole characters.
func Tail(s string, n int) string {
	at := max(len(s)-max(n, 0), 0)
	for at < len(s) && !utf8.RuneStart(s[at]) {
		at++
	}
	return s[at:]
}

// Clip keeps n bytes of s from its two ends, and marks the cut between them.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	head := Head(s, n*2/3)
	tail := Tail(s, n/3)
	return fmt.Sprintf("%s\n[… %d bytes cut …]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Line returns the start of s as one line of at most n characters.
func Line(s string, n int) string {
	head := Head(s, 8*n)
	runes := []rune(strings.Join(strings.Fields(Plain(head)), " "))
	if len(runes) <= n && len(head) == len(s) {
		return string(runes)
	}
	return string(runes[:min(len(runes), n-1)]) + "…"
}

// Plain disarms what a terminal would obey. It works a character at a time, so
// that a sequence split between two pieces of a stream is disarmed too.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r == '\r':
			return -1
		case r < ' ':
			return '␀' + r
		case unicode.IsControl(r), r == '\u202d', r == '\u202e': // the last two reverse the text that follows
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Hint helps someone who wrote name and needed one of known.
func Hint(name string, known []string) string {
	best := ""
	least := len(name)/3 + 1
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d <= least && (best == "" || d < least) {
			best = candidate
			least = d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "there are none"
	}
	return "choose from " + Line(strings.Join(known, ", "), 200)
}

// Valid replaces what JSON or a database would not give back as it was.
func Valid(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

// Binary reports whether s, which has been through [Decode], is no text: it has a NUL, or much that could not be decoded.
func Binary(s string) bool {
	return strings.ContainsRune(s, 0) || strings.Count(s, "\uFFFD") > 2+utf8.RuneCountInString(s)/5
}
