package history

import (
	"slices"

	"github.com/usher/usher/models/model"

	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/usher/usher/supervisor/turn"
)

// Layout is a [Prompt] by reference to what a store holds anyway. It says what
// was sent and not how that was chosen, so it outlasts changes to the builder.
type Layout []part

// part is a block whose text is in Pieces, or else the whole turns from Turn to Through.
type part struct {
	Block
	Through int     `json:"through,omitempty"`
	Pieces  []piece `json:"pieces,omitempty"`
}

// piece is a short text, a blob, or the bytes of a source from From to To.
type piece struct {
	Text, Blob string
	source
	From, To int
}

// source is a turn's input or answers, with turn 0 the one under way, or the output of a step beside the call.
// For an attached document, Of is the hash of its blob.
type source struct {
	Of string
	N  int

	text string
}

// MarshalJSON writes a text as a string and the rest as arrays, since each call that recalls stores dozens.
func (p piece) MarshalJSON() ([]byte, error) {
	switch {
	case p.Blob != "":
		return json.Marshal([]string{p.Blob})
	case p.Of != "":
		return json.Marshal([]any{p.Of, p.N, p.From, p.To})
	}
	return json.Marshal(p.Text)
}

func (p *piece) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &p.Text)
	}
	fields := []any{&p.Of, &p.N, &p.From, &p.To}
	err := json.Unmarshal(data, &fields)
	if len(fields) == 1 {
		p.Blob = p.Of
		p.Of = ""
	}
	return err
}

// Sources are the stored texts that a prompt may repeat.
type Sources struct {
	Input  string
	Turns  []turn.Exchange
	Quotes []Quote
	// Steps are those of the call's parent.
	Steps []*turn.Step
	// Attached are the documents and the images that have come with messages.
	Attached []Attached
	// Withheld says that Turns are a client's own, and must not be kept.
	Withheld bool
}

// Attached is a document's text or an image's URL. Blob is "" if it is from a client's own history, and must not be kept.
type Attached struct{ Blob, Content string }

// withheldFile stands in a stored request for a file from a client's own history.
const withheldFile = "[a file from the client's history]"

// cited returns the attached documents as sources.
func (s Sources) cited() (sources []source) {
	for _, a := range s.Attached {
		sources = append(sources, source{Of: cmp.Or(a.Blob, withheldFile), text: a.Content})
	}
	return sources
}

// storable returns a block of material, unless it may hold a file from a client's own history.
func (s Sources) storable(material string) string {
	if slices.ContainsFunc(s.Attached, func(a Attached) bool { return a.Blob == "" }) {
		return withheldFile
	}
	return material
}

// imageBlobs returns the blobs of a block's images.
func (s Sources) imageBlobs(images []string, blobs *turn.Blobs) (hashes []string) {
	for _, address := range images {
		switch at := slices.IndexFunc(s.Attached, func(a Attached) bool { return a.Content == address }); {
		case at < 0:
			hashes = append(hashes, blobs.Put(address))
		case s.Attached[at].Blob != "":
			hashes = append(hashes, s.Attached[at].Blob)
		}
	}
	return hashes
}

func sidesOf(turns ...turn.Exchange) (sources []source) {
	for _, e := range turns {
		sources = append(sources, source{"input", e.Turn, e.Input}, source{"answer", e.Turn, e.Text()})
	}
	return sources
}

// Layout writes the prompt by reference. What is in no source goes to blobs.
func (p Prompt) Layout(s Sources, blobs *turn.Blobs) (layout Layout) {
	own := []source{{Of: "input", text: s.Input}}
	for i, step := range s.Steps {
		own = append(own, source{"step", i, step.Output})
	}
	own = append(own, s.cited()...)
	earlier := turn.Conversation{Turns: s.Turns}
	for i := 0; i < len(p); i++ {
		b := p[i]
		sources := own
		switch {
		case s.Withheld && (b.Turn > 0 || b.Mark == Summarized):
			if len(layout) == 0 || layout[len(layout)-1].Mark != Withheld {
				layout = append(layout, part{Mark: Withheld, Role: b.Role})
			}
			continue
		case b.Turn > 0 && len(earlier.Through(b.Turn)) == 0: // a summary has taken its place while the turn was paused
			sources = nil
		case b.Turn > 0:
			e := earlier.After(b.Turn - 1)[0]
			if whole := shown(e); b.Text == whole.input && p[i+1].Turn == b.Turn && p[i+1].Text == whole.answer {
				layout = layout.withTurn(b.Turn)
				i++
				continue
			}
			b.Mark = Trimmed
			sources = sidesOf(e)
		case b.Mark == Recalled:
			sources = s.quoted()
		case b.Mark == DocumentText:
			b.Text = s.storable(b.Text)
			sources = s.cited()
		case b.Mark == Current && s.Input == "": // a summary's call, which reads the turns out
			sources = sidesOf(s.Turns...)
		case b.Mark == Instructions || b.Mark == Summarized:
			sources = nil
		case b.Message != nil:
			data, _ := json.Marshal(b.Message) // it has been sent
			b.Text = string(data)
			b.Message = nil
			sources = nil
		}
		pieces := cite(b.Text, sources, blobs)
		b.Text = ""
		b.Images = s.imageBlobs(b.Images, blobs)
		layout = append(layout, part{Block: b, Pieces: pieces})
	}
	return layout
}

func (s Sources) quoted() (sources []source) {
	seen := map[int]bool{}
	for _, q := range s.Quotes {
		if !seen[q.Turn] {
			sources = append(sources, sidesOf(q.Of)...)
			seen[q.Turn] = true
		}
	}
	return sources
}

func (l Layout) withTurn(n int) Layout {
	if last := len(l) - 1; last >= 0 && l[last].Through > 0 && l[last].Through == n-1 {
		l[last].Through = n
		return l
	}
	return append(l, part{Mark: Whole, Turn: n, Through: n})
}

// cite splits text into passages of sources and the bits between them. A passage
// that it misses costs room, and never exactness.
func cite(text string, sources []source, blobs *turn.Blobs) (pieces []piece) {
	const longestInline = 120
	const mostTries = 2000
	literal := func(s string) {
		if len(s) > longestInline {
			pieces = append(pieces, piece{Blob: blobs.Put(s)})
		} else if s != "" {
			pieces = append(pieces, piece{Text: s})
		}
	}
	done := 0
	for at, tries := 0, 0; at < len(text) && tries < mostTries && sources != nil; tries++ {
		if found, ok := passage(text[at:], sources); ok {
			literal(text[done:at])
			pieces = append(pieces, found)
			at = at + found.To - found.From
			done = at
			continue
		}
		// Quoted text starts a line, or follows a label.
		next := strings.IndexAny(text[at:], "\n:]")
		if next < 0 {
			break
		}
		at += next + 1
		at += len(text[at:]) - len(strings.TrimPrefix(text[at:], " "))
	}
	literal(text[done:])
	return pieces
}

// passage finds the start of text in a source, and follows it as far as they agree.
func passage(text string, sources []source) (piece, bool) {
	const shortest = 24
	const longest = 512
	if len(text) < shortest {
		return piece{}, false
	}
	// A whole line is likelier than its start to be found in the right place.
	line, _, _ := strings.Cut(text[:min(len(text), longest)], "\n")
	for _, probe := range []string{text[:max(len(line), shortest)], text[:shortest]} {
		for _, s := range sources {
			from := strings.Index(s.text, probe)
			if from < 0 {
				continue
			}
			n := len(probe)
			for n < len(text) && from+n < len(s.text) && text[n] == s.text[from+n] {
				n++
			}
			for n < len(text) && !utf8.RuneStart(text[n]) {
				n--
			}
			return piece{source: s, From: from, To: from + n}, true
		}
	}
	return piece{}, false
}

// Turns lists the earlier turns that the layout refers to.
func (l Layout) Turns() (numbers []int) {
	for _, part := range l {
		for n := part.Turn; n <= part.Through && n > 0; n++ {
			numbers = append(numbers, n)
		}
		for _, piece := range part.Pieces {
			if piece.Of != "step" && piece.N > 0 {
				numbers = append(numbers, piece.N)
			}
		}
	}
	return numbers
}

// Rebuild returns the prompt that the layout was made from, given its [Layout.Turns] among the sources.
func (l Layout) Rebuild(s Sources, blob func(hash string) (string, error)) (prompt Prompt, err error) {
	earlier := turn.Conversation{Turns: s.Turns}
	for _, part := range l {
		if part.Through > 0 {
			for _, e := range earlier.After(part.Turn - 1) {
				if e.Turn <= part.Through {
					prompt.addTurn(shown(e))
				}
			}
			continue
		}
		var whole strings.Builder
		for _, piece := range part.Pieces {
			text, errPiece := s.read(piece, blob)
			whole.WriteString(text)
			err = cmp.Or(err, errPiece)
		}
		part.Text = whole.String()
		part.Images = slices.Clone(part.Images)
		for i, hash := range part.Images {
			address, errImage := blob(hash)
			part.Images[i] = address
			err = cmp.Or(err, errImage)
		}
		if part.Mark == Called {
			message, errMessage := model.ReadMessage([]byte(part.Text))
			err = cmp.Or(err, errMessage)
			part.Message = message
			part.Text = ""
		}
		prompt = append(prompt, part.Block)
	}
	return prompt, err
}

func (s Sources) read(p piece, blob func(string) (string, error)) (string, error) {
	var text string
	switch after := (turn.Conversation{Turns: s.Turns}).After(p.N - 1); {
	case p.Blob != "":
		return blob(p.Blob)
	case p.Of == "":
		return p.Text, nil
	case p.Of == withheldFile:
		return withheldFile, nil
	case len(p.Of) == turn.HashLength:
		whole, err := blob(p.Of)
		if err != nil {
			return "", err
		}
		text = whole
	case p.Of == "step" && p.N >= 0 && p.N < len(s.Steps):
		text = s.Steps[p.N].Output
	case p.Of == "input" && p.N == 0:
		text = s.Input
	case p.Of == "input" && len(after) > 0:
		text = after[0].Input
	case p.Of == "answer" && len(after) > 0:
		text = after[0].Text()
	}
	if p.From < 0 || p.From > p.To || p.To > len(text) {
		return "", fmt.Errorf("the stored %s %d is not what the request quoted", p.Of, p.N)
	}
	return text[p.From:p.To], nil
}
