package knowledge

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/knowledge/document"
)

// Source is a place in a document.
type Source struct {
	// File is its path from the team's folder, or an attachment's name.
	File    string `json:"file"`
	Page    int    `json:"page,omitempty"`
	Heading string `json:"heading,omitempty"`
}

// Place is the page or the heading, or "".
func (s Source) Place() string {
	if s.Page > 0 {
		return fmt.Sprint("page ", s.Page)
	}
	return s.Heading
}

func (s Source) String() string { return strings.TrimSuffix(s.File+headingMark+s.Place(), headingMark) }

// Passage is a part of a document that is short enough to be shown among several.
type Passage struct {
	Source
	Text string
}

// SourcesOf lists where passages are from, after those that are known, each place once.
func SourcesOf(known []Source, passages ...Passage) []Source {
	for _, p := range passages {
		if !slices.Contains(known, p.Source) {
			known = append(slices.Clip(known), p.Source)
		}
	}
	return known
}

// passageBytes is the usual size of a passage. The encoder reads most of that, and the search by words all.
const passageBytes = 600

// entry is a passage as the index keeps it.
type entry struct {
	Text string
	Page int
	// Headings lead to it, with › between them.
	Headings string
	// Terms are the hashes of its words and its headings', sorted, with repeats.
	Terms []uint32
}

const headingMark = " › "

func (e entry) passage(file string) Passage {
	headings := strings.Split(e.Headings, headingMark)
	return Passage{File: file, Page: e.Page, Heading: headings[len(headings)-1], Text: e.Text}
}

// embedded is the text that the entry's vector is made of.
func (e entry) embedded() string {
	return strings.TrimSpace(text.Tail(e.Headings, 120) + "\n" + e.Text)
}

// entriesOf splits sections into passages. None crosses a heading or a page.
func entriesOf(sections []document.Section, stems words.Stems) (entries []entry) {
	for _, s := range sections {
		headings := strings.Join(s.Headings, headingMark)
		for _, passage := range split(strings.TrimSpace(s.Text), 0) {
			passage = strings.TrimSpace(passage)
			if passage != "" {
				entries = append(entries, entry{Text: passage, Page: s.Page, Headings: headings, Terms: termsOf(headings+"\n"+passage, stems)})
			}
		}
	}
	return slices.Clip(entries)
}

func termsOf(s string, stems words.Stems) []uint32 {
	terms := stems.Terms(s)
	hashes := make([]uint32, len(terms))
	for i, term := range terms {
		hashes[i] = crc32.ChecksumIEEE([]byte(term))
	}
	slices.Sort(hashes)
	return hashes
}

// boundaries are where a text may be split, the best first: paragraphs, lines that end a sentence, sentences, lines, words, and anywhere.
var boundaries = []func() *regexp.Regexp{
	lazy.Regexp(`\n\s*\n`),
	lazy.Regexp(`[.?!:|。？！][ \t]*\n`),
	lazy.Regexp(`[.?!]["')”]*\s+|[。？！]`),
	lazy.Regexp(`\n`),
	lazy.Regexp(`\s+`),
	lazy.Regexp(`(?s).{1,100}`),
}

// split cuts s at the boundaries from the given one on, into passages of about equal size.
func split(s string, boundary int) (passages []string) {
	const tolerated = passageBytes * 5 / 4
	if len(s) <= tolerated {
		return []string{s}
	}
	var pieces []string
	start := 0
	for _, at := range append(boundaries[boundary]().FindAllStringIndex(s, -1), []int{len(s), len(s)}) {
		pieces = append(pieces, split(s[start:at[1]], boundary+1)...)
		start = at[1]
	}
	// Equal sizes keep the last passage from being a scrap.
	wanted := len(s) / (len(s)/passageBytes + 1)
	start = 0
	end := 0
	for _, piece := range pieces {
		size := end - start
		if size > 0 && (size+len(piece) > tolerated || size+len(piece)/2 > wanted && len(s)-start > tolerated) {
			passages = append(passages, s[start:end])
			start = end
		}
		end += len(piece)
	}
	return append(passages, s[start:])
}
