package text

import (
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Misspelt fails if one of the written names looks like a slip for a known name that is missing. Other unknown names are
// let be, since people's files have columns of their own.
func Misspelt(written, known []string) error {
	has := func(names []string, name string) bool {
		return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
	}
	for _, name := range written {
		for _, meant := range known {
			if !has(known, name) && !has(written, meant) && isSlip(strings.ToLower(strings.TrimSpace(name)), meant) {
				return fmt.Errorf("unknown key %q (did you mean %q?)", name, meant)
			}
		}
	}
	return nil
}

// isSlip allows one wrong letter, or two that have changed places, or in a long word any two.
func isSlip(name, meant string) bool {
	const long = 7
	letters := func(s string) string { return string(slices.Sorted(slices.Values([]rune(s)))) }
	distance := levenshtein.ComputeDistance(name, meant)
	return distance <= 1 || distance == 2 && (len(meant) >= long || letters(name) == letters(meant))
}

// Unmarshal is [json.Unmarshal], and also fails for a key that is [Misspelt], at any depth.
func Unmarshal(data []byte, into any) error {
	// Without an unknown key none can be misspelt, and looking for those takes longer than the decoding.
	if jsonv2.Unmarshal(data, into, json.DefaultOptionsV1(), jsonv2.RejectUnknownMembers(true)) == nil {
		return nil
	}
	if err := json.Unmarshal(data, into); err != nil {
		return err
	}
	return checkKeys(data, reflect.TypeOf(into).Elem())
}

func checkKeys(data []byte, t reflect.Type) (err error) {
	var items []json.RawMessage
	var fields map[string]json.RawMessage
	switch {
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct && json.Unmarshal(data, &items) == nil:
		for _, item := range items {
			err = cmp.Or(err, checkKeys(item, t.Elem()))
		}
	case t.Kind() == reflect.Struct && json.Unmarshal(data, &fields) == nil:
		var known []string
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if len(name) > 1 {
				known = append(known, name)
				err = cmp.Or(err, checkKeys(fields[name], field.Type))
			}
		}
		err = cmp.Or(Misspelt(slices.Sorted(maps.Keys(fields)), known), err)
	}
	return err
}
