package catalog

import (
	"strings"
	"testing"
)

func TestEveryLineIsFoundAndHasAPrice(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(table), "\n")[1:]
	for _, line := range lines {
		fields := strings.Split(line, "\t")
		entry, found := Find(fields[0], strings.ToUpper(fields[1]))
		if p := entry.Price; !found || p.Input <= 0 || p.Output <= 0 || p.Cached != nil && *p.Cached >= p.Input {
			t.Errorf("%s gives %+v", line, entry)
		}
	}
	if _, found := Find("api.openai.com", "gpt"); found || len(lines) < 100 {
		t.Errorf("of %d models, one was found by the start of its name", len(lines))
	}
}
