// Package jsonvalue reads, converts, compares and writes values by their JSON form. Numbers stay as they were written.
package jsonvalue

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"reflect"
)

// Decode is [json.Unmarshal], except that a number in an untyped place becomes a
// [json.Number]. As a float64, an ID above 2^53 would turn into another ID.
func Decode(data []byte, into any) error {
	if !json.Valid(data) {
		return json.Unmarshal(data, into) // a decoder would overlook what follows the first value
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Convert copies between two types that are the same in JSON.
func Convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return Decode(data, to)
}

// Equal reports whether two values are the same as JSON, whatever their types and the order of their keys.
// Numbers are compared as JavaScript reads them, since a value may have been through a client.
func Equal(a, b any) bool {
	var treeA, treeB any
	return json.Unmarshal([]byte(String(a)), &treeA) == nil && json.Unmarshal([]byte(String(b)), &treeB) == nil && reflect.DeepEqual(treeA, treeB)
}

// String writes a value that is known to have a JSON form.
func String(v any) string {
	data, _ := json.Marshal(v) // Genkit has marshalled it already, to check it
	return string(data)
}

// WriteLines writes each value as a line of JSON.
func WriteLines[T any](w io.Writer, values ...T) error {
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
