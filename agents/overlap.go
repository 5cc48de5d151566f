package agents

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/usher/usher/internal/words"
)

// Overlaps names the members of each team whose descriptions are hard to tell apart, or that claim the same example.
func (t *Team) Overlaps() []string { return t.overlaps("") }

func (t *Team) overlaps(prefix string) (found []string) {
	const tooNear = 0.5
	terms := make([][]string, len(t.Agents))
	claimed := map[string]string{}
	for i, a := range t.Agents {
		terms[i] = slices.Compact(slices.Sorted(slices.Values(words.Terms(a.Description))))
		for j, other := range t.Agents[:i] {
			shared := sharedWords(a.Description, terms[j])
			if float64(len(shared)) >= tooNear*math.Sqrt(float64(len(terms[i])*len(terms[j]))) && shared != nil {
				found = append(found, fmt.Sprintf("the descriptions of %s%s and %[1]s%[3]s overlap: both say %s", prefix, other.Name, a.Name, strings.Join(shared, ", ")))
			}
		}
		for _, example := range a.Examples {
			key := strings.Join(words.Split(example), " ")
			if other := claimed[key]; other != "" && other != a.Name {
				found = append(found, fmt.Sprintf("%s%s and %[1]s%[3]s both have the example %q", prefix, other, a.Name, example))
			}
			claimed[key] = a.Name
		}
		if a.Team != nil {
			found = append(found, a.Team.overlaps(prefix+a.Name+"/")...)
		}
	}
	return found
}

// sharedWords returns a word of description for each of terms that it holds.
func sharedWords(description string, terms []string) (shared []string) {
	terms = slices.Clone(terms)
	for _, word := range words.Split(description) {
		for _, term := range words.Terms(word) {
			if at := slices.Index(terms, term); at >= 0 {
				shared = append(shared, word)
				terms = slices.Delete(terms, at, at+1)
			}
		}
	}
	return shared
}
