// Package catalog has hosted models' prices and windows. They come from Catwalk (github.com/charmbracelet/catwalk), and go generate brings them up to date.
package catalog

import (
	"strconv"
	"strings"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/models/model"

	_ "embed"
)

//go:generate go run ./generate

// table has a line for each model: its server's host, its ID, its window, and the dollars for
// a million tokens of input, output, cached input and cache writes. The last two may be empty.
//
//go:embed models.tsv
var table string

// Entry is what is known of one model.
type Entry struct {
	Window int
	Price  model.Price
}

var releaseDate = lazy.Regexp(`-20\d\d-?\d\d-?\d\d$`)

// Undated returns a model's ID without the date of its release.
func Undated(id string) string { return releaseDate().ReplaceAllString(id, "") }

// Find returns the entry of a model on a host, such as api.openai.com.
func Find(host, id string) (Entry, bool) {
	for _, name := range []string{id, Undated(id)} {
		// Searching the text costs a start far less than parsing all of it would.
		if _, rest, found := strings.Cut(table, "\n"+host+"\t"+strings.ToLower(name)+"\t"); found {
			line, _, _ := strings.Cut(rest, "\n")
			return parse(strings.Split(line, "\t")), true
		}
	}
	return Entry{}, false
}

func parse(fields []string) Entry {
	number := func(i int) *float64 {
		value, err := strconv.ParseFloat(fields[i], 64)
		if err != nil {
			return nil
		}
		return &value
	}
	return Entry{Window: int(*number(0)), Price: model.Price{Input: *number(1), Output: *number(2), Cached: number(3), CacheWrite: number(4)}}
}
