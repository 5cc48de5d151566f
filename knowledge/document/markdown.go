package document

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/util"
	"golang.org/x/net/html/charset"

	"github.com/usher/usher/internal/lazy"
)

var frontMatter = lazy.Regexp(`(?s)\A---[ \t]*\n([\w-]+:.*?\n)---[ \t]*\n`)

// blockParser finds only the blocks that tell a heading from a line that looks like one. Some inline text takes quadratic time to parse.
func blockParser() parser.Parser {
	var blocks []util.PrioritizedValue[parser.BlockParser]
	for priority, block := range []parser.BlockParser{
		parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), parser.NewListParser(), parser.NewListItemParser(), parser.NewCodeBlockParser(),
		parser.NewATXHeadingParser(), parser.NewFencedCodeBlockParser(), parser.NewBlockquoteParser(), parser.NewParagraphParser(),
	} {
		blocks = append(blocks, util.Prioritized(block, priority))
	}
	return parser.New(parser.WithDefaultParsers(false), parser.WithBlockParsers(blocks...))
}

func readMarkdown(content string) []Section {
	var o outline
	if m := frontMatter().FindStringSubmatch(content); m != nil { // its closing line would make a heading of it
		o.text.WriteString(m[1])
		content = content[len(m[0]):]
	}
	done := 0
	root := blockParser().Parse([]byte(content))
	for node := root.FirstChild(); node != nil; node = node.NextSibling() {
		heading, isHeading := node.(*ast.Heading)
		if !isHeading || len(heading.Source()) == 0 {
			continue
		}
		lines := heading.Source()
		start := lines[0].Start
		stop := lines[len(lines)-1].Stop
		o.text.WriteString(content[done : strings.LastIndexByte(content[:start], '\n')+1])
		o.heading(heading.Level, strings.Trim(content[start:stop], "*_ \n"))
		done = endOfLine(content, stop-1)
		if heading.HeadingKind == ast.HeadingKindSetext { // its underline follows
			done = endOfLine(content, done)
		}
	}
	o.text.WriteString(content[done:])
	return o.end()
}

// endOfLine returns where the line after the one with the byte at starts.
func endOfLine(content string, at int) int {
	line, _, _ := strings.Cut(content[at:], "\n")
	return min(at+len(line)+1, len(content))
}

func readHTML(ctx context.Context, data []byte) ([]Section, error) {
	if len(data) > 2*MostTextBytes {
		return nil, errTooMuch
	}
	contentType := "text/html"
	if utf8.Valid(data) { // a page that names no encoding would be taken for Windows-1252
		contentType += "; charset=utf-8"
	}
	decoded, err := charset.NewReader(bytes.NewReader(data), contentType)
	if err != nil {
		return nil, fmt.Errorf("it has no text: %w", err)
	}
	c := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal))))
	for _, tag := range []string{"nav", "img", "svg", "template"} {
		c.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	markdown, err := c.ConvertReader(decoded, converter.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("its HTML cannot be read: %w", err)
	}
	return readMarkdown(strings.TrimLeft(string(markdown), "\ufeff\n")), nil
}
