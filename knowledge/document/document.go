// Package document reads Markdown, text, HTML, PDF, DOCX and CSV files into sections of text.
package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/usher/usher/internal/crash"
	"github.com/usher/usher/internal/text"
)

// MostTextBytes is the most text that one file may expand to.
const MostTextBytes = 8 << 20

// Section is the text under one heading, or on one page.
type Section struct {
	// Headings lead to the section, the outermost first.
	Headings []string
	Page     int
	Text     string
}

// Format is a kind of file.
type Format string

// The formats that can be read.
const (
	Markdown Format = "markdown"
	Text     Format = "text"
	HTML     Format = "html"
	PDF      Format = "pdf"
	DOCX     Format = "docx"
	CSV      Format = "csv"
)

// ErrFormat is the error for any other kind of file.
var ErrFormat = errors.New("it is not Markdown, text, HTML, PDF, DOCX or CSV; save it as one of those")

var errTooMuch = fmt.Errorf("it expands to more than %d MiB of text; split it", MostTextBytes>>20)

// FormatOf returns the format that a file's name shows, or "".
func FormatOf(name string) Format {
	switch strings.ToLower(path.Ext(name)) {
	case ".md", ".markdown", ".mdx":
		return Markdown
	case ".txt", ".text", ".rst", ".adoc":
		return Text
	case ".html", ".htm":
		return HTML
	case ".pdf":
		return PDF
	case ".docx":
		return DOCX
	case ".csv", ".tsv":
		return CSV
	}
	return ""
}

// Detect returns the format that a file's name shows, or else its content, or "". Source code and logs are text.
func Detect(name string, data []byte) Format {
	if format := FormatOf(name); format != "" {
		return format
	}
	switch kind, _, _ := strings.Cut(http.DetectContentType(data), ";"); kind {
	case "application/pdf":
		return PDF
	case "application/zip":
		return DOCX
	case "text/html":
		return HTML
	case "text/plain", "text/xml":
		return Text
	}
	return ""
}

// Reader reads documents. It is safe for concurrent use, and its zero value is ready.
type Reader struct {
	// CacheDir, if set, keeps the PDF engine's machine code, which takes seconds to make.
	CacheDir string

	pdf pdfEngine
}

// Read returns a file's sections, of which there is at least one. Its errors speak of the file as "it".
func (r *Reader) Read(ctx context.Context, format Format, data []byte) (sections []Section, err error) {
	err = crash.Guard("reading it", func() (err error) {
		sections, err = r.read(ctx, format, data)
		return err
	})
	size := 0
	for i, s := range sections {
		sections[i].Text = strings.TrimSpace(text.Valid(s.Text))
		size += len(s.Text)
	}
	sections = slices.DeleteFunc(sections, func(s Section) bool { return s.Text == "" })
	switch {
	case err != nil:
		return nil, err
	case size > MostTextBytes:
		return nil, errTooMuch
	case len(sections) == 0 && format == PDF:
		return nil, errors.New("it has no text, and may be a scan; run it through OCR")
	case len(sections) == 0:
		return nil, errors.New("it has no text")
	}
	return sections, nil
}

func (r *Reader) read(ctx context.Context, format Format, data []byte) ([]Section, error) {
	switch format {
	case PDF:
		return r.pdf.read(ctx, r.CacheDir, data)
	case DOCX:
		return readDOCX(data)
	case HTML:
		return readHTML(ctx, data)
	case "":
		return nil, ErrFormat
	default:
	}
	content, err := text.Read(bytes.NewReader(data))
	switch {
	case err != nil:
		return nil, err
	case len(content) > MostTextBytes:
		return nil, errTooMuch
	case text.Binary(content):
		return nil, ErrFormat
	case format == Markdown:
		return readMarkdown(content), nil
	case format == CSV:
		return readCSV(content), nil
	}
	return []Section{{Text: content}}, nil
}

// outline gathers sections as their headings and their text are met.
type outline struct {
	sections []Section
	headings []string
	levels   []int
	text     strings.Builder
}

func (o *outline) heading(level int, title string) {
	const longest = 200
	// A heading with nothing under it is kept as text, since no later section will name it.
	if last := len(o.levels) - 1; last >= 0 && o.levels[last] >= level && text.Blank(o.text.String()) {
		o.text.WriteString(o.headings[last])
	}
	o.endSection()
	outer, _ := slices.BinarySearch(o.levels, level)
	o.levels = append(o.levels[:outer], level)
	o.headings = append(slices.Clone(o.headings[:outer]), text.Line(title, longest))
}

func (o *outline) endSection() {
	o.sections = append(o.sections, Section{Headings: o.headings, Text: o.text.String()})
	o.text.Reset()
}

func (o *outline) end() []Section {
	o.heading(0, "")
	return o.sections
}
