package text

import (
	"encoding/json"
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
		if !json.Valid([]byte(line)) {
			return fmt.Errorf("%s:%d: want one JSON object a line: %w", name, n, json.Unmarshal([]byte(line), &value))
		}
		if err := Unmarshal([]byte(line), &value); err != nil {
			return fmt.Errorf("%s:%d: %w", name, n, err)
		}
		if err := each(n, value); err != nil {
			return fmt.Errorf("%s:%d: %w", name, n, err)
		}
	}
	return nil
}
