package models

import (
	"strings"
	"testing"
)

func TestCallsThatShareAnIndex(t *testing.T) {
	var c completion
	for _, f := range [][3]string{{"", "a", `{"x":`}, {"", "", `1}`}, {"", "b", `{}`}, {"id", "c", ""}, {"id", "c", `{}`}} {
		fragment := callFragment{ID: f[0]}
		fragment.Function.Name = f[1]
		fragment.Function.Arguments = argumentText(f[2])
		c.addFragment(fragment)
	}
	var got strings.Builder
	for _, call := range c.calls {
		got.WriteString(call.Function.Name + string(call.arguments))
	}
	if want := `a{"x":1}b{}c{}`; got.String() != want {
		t.Errorf("got %s, want %s", &got, want)
	}
}
