package text

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// JSONLines decodes each line of r that is not blank. An error, the decoder's
// or each's, is given name and the line's number.
func JSONLines[T any](name string, r io.Reader, each func(line int, value T) error) error {
	content, err := Read(r)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	n := 0
	for line := range strings.Lines(content) {
		n++
		if strings.TrimSpace(line) == "" {
			continue
		}
		var value T
		err := Unmarshal([]byte(line), &value)
		if _, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
			err = fmt.Errorf("want one JSON object a line: %w", err)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, n, err)
		}
		if err := each(n, value); err != nil {
			return fmt.Errorf("%s:%d: %w", name, n, err)
		}
	}
	return nil
}
