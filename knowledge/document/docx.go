package document

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// A DOCX file is XML in a zip, and the standard library reads both. The libraries that are made for it are
// under the AGPL or lose headings and tables, and none bounds what a file expands to.

// mostXMLBytes is what Word's markup makes of a very long book.
const mostXMLBytes = 64 << 20

func readDOCX(data []byte) ([]Section, error) {
	const compoundFile = "\xd0\xcf\x11\xe0"
	if bytes.HasPrefix(data, []byte(compoundFile)) {
		return nil, errors.New("it is encrypted, or in Word's old format; save it as DOCX without a password")
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errors.New("it is damaged, or is not a DOCX file")
	}
	var styles wordStyles
	var body wordBody
	err = readPart(archive, "word/styles.xml", func(d *xml.Decoder) error { return d.Decode(&styles) })
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		body.levels = styles.levels()
		err = readPart(archive, "word/document.xml", body.read)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrFormat
	} else if err != nil {
		return nil, err
	}
	body.outline.heading(1, "Footnotes")
	untilFootnotes := slices.Clone(body.outline.sections)
	err = readPart(archive, "word/footnotes.xml", body.read)
	if errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(body.outline.text.String()) == "" {
		return untilFootnotes, nil
	}
	return body.outline.end(), err
}

func readPart(archive *zip.Reader, name string, read func(*xml.Decoder) error) error {
	f, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() > mostXMLBytes { // the zip reader holds a part to the size that it states
		return errTooMuch
	}
	if err := read(xml.NewDecoder(f)); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	return nil
}

type wordValue struct {
	Value string `xml:"val,attr"`
}

type wordStyles struct {
	Styles []struct {
		ID           string    `xml:"styleId,attr"`
		Name         wordValue `xml:"name"`
		OutlineLevel wordValue `xml:"pPr>outlineLvl"`
	} `xml:"style"`
}

// levels gives each style of heading its level. A style's ID is in its author's language, and its name is not.
func (s wordStyles) levels() map[string]int {
	levels := map[string]int{}
	for _, style := range s.Styles {
		name := strings.ToLower(style.Name.Value)
		numbered, _ := strconv.Atoi(strings.TrimPrefix(name, "heading "))
		levels[style.ID] = cmp.Or(levelOf(style.OutlineLevel.Value), numbered)
	}
	return levels
}

// levelOf reads an outline level, which counts from 0, and is 9 for plain text.
func levelOf(outlineLevel string) int {
	n, err := strconv.Atoi(outlineLevel)
	if err != nil || n >= 9 {
		return 0
	}
	return n + 1
}

// wordBody reads paragraphs and tables into an outline.
type wordBody struct {
	outline outline
	levels  map[string]int
	// paragraph is the text of the one under way, and level is its level if it is a heading.
	paragraph strings.Builder
	level     int
	// rows are those of the table under way. Tables counts it and those within it, whose text goes in its cells.
	rows   [][]string
	tables int
}

func (b *wordBody) read(d *xml.Decoder) error {
	for {
		token, err := d.Token()
		switch t := token.(type) {
		case xml.StartElement:
			err = b.start(d, t)
		case xml.EndElement:
			b.end(t.Name.Local)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (b *wordBody) start(d *xml.Decoder, e xml.StartElement) error {
	value := ""
	if at := slices.IndexFunc(e.Attr, func(a xml.Attr) bool { return a.Name.Local == "val" }); at >= 0 {
		value = e.Attr[at].Value
	}
	switch e.Name.Local {
	case "del", "moveFrom", "pPrChange", "Fallback", "tabs": // tracked deletions, second copies for old readers, and tab stops
		return d.Skip()
	case "t":
		var run string
		err := d.DecodeElement(&run, &e)
		b.paragraph.WriteString(run)
		return err
	case "tab":
		b.paragraph.WriteString("\t")
	case "br", "cr":
		b.paragraph.WriteString("\n")
	case "noBreakHyphen":
		b.paragraph.WriteString("-")
	case "pStyle":
		b.level = b.levels[value]
	case "outlineLvl":
		b.level = levelOf(value)
	case "tbl":
		b.tables++
	case "tr":
		if b.tables == 1 {
			b.rows = append(b.rows, nil)
		}
	}
	return nil
}

func (b *wordBody) end(name string) {
	written := strings.TrimSpace(b.paragraph.String())
	switch {
	case name == "p" && b.tables > 0:
		b.paragraph.WriteString(" ")
		b.level = 0
		return
	case name == "p" && b.level > 0 && written != "":
		b.outline.heading(b.level, written)
	case name == "p" && written != "":
		b.outline.text.WriteString(written + "\n\n")
	case name == "p":
	case name == "tc" && b.tables == 1 && b.rows != nil:
		b.rows[len(b.rows)-1] = append(b.rows[len(b.rows)-1], written)
	case name == "tbl" && b.tables == 1:
		b.outline.text.WriteString(describeRows(b.rows))
		b.rows = nil
		b.tables--
	case name == "tbl":
		b.tables--
		return
	default:
		return
	}
	b.paragraph.Reset()
	b.level = 0
}
