package words

import (
	"strings"
	"testing"
)

func TestAnExcerptShowsTheMatch(t *testing.T) {
	padding := strings.Repeat("Other words come first. ", 20)
	for _, c := range [][3]string{
		{padding + "Two PARROTS\nflew." + padding, "parrot", "PARROTS"},
		{"education for a cat", "cat", "cat"},
		{padding + "un café noir", "cafe", "café"},
		{strings.Repeat("今天天气很好", 30) + "我想去北京玩", "北京", "北"},
		{padding + "it costs 5 €", "€", "€"},
	} {
		if got := ExcerptOf(c[0], c[1]); !strings.HasPrefix(got.Match, c[2]) || len(got.String()) > 170 || strings.Contains(got.String(), "\n") {
			t.Errorf("%s: got %+v", c[1], got)
		}
	}
}
