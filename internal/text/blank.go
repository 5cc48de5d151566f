package text

import "strings"

// Blank reports whether s has nothing to read.
func Blank(s string) bool { return strings.TrimSpace(s) == "" }
