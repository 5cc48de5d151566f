package cmd

import (
	"bufio"
	"encoding/json"
	"io"
)

// printJSON prints each value on a line of its own.
func printJSON[T any](w io.Writer, values ...T) error {
	buffer := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	for _, v := range values {
		if err := encoder.Encode(v); err != nil {
			return err
		}
	}
	return buffer.Flush()
}
