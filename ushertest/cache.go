package ushertest

import (
	"crypto/sha256"
	"slices"
)

// caching is a provider's rule for its prompt cache.
type caching int

const (
	// byPrefix keeps every prefix of every request.
	byPrefix caching = iota
	// nearMarks is Anthropic's. It keeps the prefixes that are marked, and looks for one up to 20 blocks before each mark.
	nearMarks
	// atMarks is OpenAI's from GPT-5.6. The request's end is a mark too, the last four are kept, and only a mark can be found.
	atMarks
)

// leastCached is the shortest prefix that providers keep, in tokens.
const leastCached = 1024

// cache holds the hashes of prefixes.
type cache map[string]bool

// prefixes returns the hash of each prefix of a request, by its number of messages.
func (r incoming) prefixes() []string {
	sum := sha256.Sum256([]byte(r.toolsJSON))
	hashes := []string{string(sum[:])}
	for _, m := range r.Messages {
		sum = sha256.Sum256(append(sum[:], toJSON(m)...))
		hashes = append(hashes, string(sum[:]))
	}
	return hashes
}

// use returns how many of a request's tokens were in the cache, and how many more it has had written at a price.
func (c cache) use(rule caching, r incoming) (cached, written int) {
	hashes := r.prefixes()
	end := len(r.Messages)
	marks := r.marks
	if rule == atMarks {
		marks = append(slices.Clip(marks), end)
	}
	tokens := func(n int) int { return Request{Tools: r.Tools, Messages: r.Messages[:n]}.Tokens() }
	for n := end; n >= 0 && cached == 0; n-- {
		near := slices.ContainsFunc(marks, func(mark int) bool { return n == mark || rule == nearMarks && n < mark && mark-n <= 20 })
		if c[hashes[n]] && (rule == byPrefix || near) && tokens(n) >= leastCached {
			cached = tokens(n)
		}
	}
	if rule == byPrefix {
		for _, hash := range hashes {
			c[hash] = true
		}
		return cached, 0
	}
	for _, n := range marks[max(0, len(marks)-4):] {
		if tokens(n) >= leastCached {
			c[hashes[n]] = true
			written = max(written, tokens(n)-cached)
		}
	}
	return cached, written
}
