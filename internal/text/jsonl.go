package text

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/usher/usher/internal/parallel"
)

// JSONLines decodes each line of r that is not blank. An error, the decoder's
// or each's, is given name and the line's number.
func JSONLines[T any](name string, r io.Reader, each func(line int, value T) error) error {
	content, err := Read(r)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// Lines are decoded a batch at a time, on all cores.
	const batchSize = 4000
	var batch []jsonLine[T]
	n := 0
	for line := range strings.Lines(content) {
		n++
		if strings.TrimSpace(line) != "" {
			batch = append(batch, jsonLine[T]{number: n, text: line})
		}
		if len(batch) == batchSize {
			if err := visitLines(name, batch, each); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return visitLines(name, batch, each)
}

type jsonLine[T any] struct {
	number int
	text   string
	value  T
	err    error
}

// visitLines decodes lines, and gives each its value in order, up to the first error.
func visitLines[T any](name string, lines []jsonLine[T], each func(line int, value T) error) error {
	parallel.Ranges(len(lines), func(from, to int) {
		for i := from; i < to; i++ {
			lines[i].err = Unmarshal([]byte(lines[i].text), &lines[i].value)
		}
	})
	for _, line := range lines {
		err := line.err
		if _, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
			err = fmt.Errorf("want one JSON object a line: %w", err)
		}
		if err == nil {
			err = each(line.number, line.value)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, line.number, err)
		}
	}
	return nil
}
