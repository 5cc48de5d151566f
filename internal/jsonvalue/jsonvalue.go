// Package jsonvalue converts, compares and writes values by their JSON form.
package jsonvalue

import (
	"encoding/json"
	"reflect"
)

// Convert copies between two types that are the same in JSON.
func Convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

// Equal reports whether two values are the same as JSON, whatever their types and the order of their keys.
func Equal(a, b any) bool {
	var treeA, treeB any
	return Convert(a, &treeA) == nil && Convert(b, &treeB) == nil && reflect.DeepEqual(treeA, treeB)
}

// String writes a value that is known to have a JSON form.
func String(v any) string {
	data, _ := json.Marshal(v) // Genkit has marshalled it already, to check it
	return string(data)
}
