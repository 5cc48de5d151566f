package history

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// These bound a search's cost, however long the conversation or the message.
const (
	mostTerms    = 16
	mostPostings = 96
	mostTurns    = 48
	longestQuote = 900 // bytes
)

const (
	// relevant is the share of a message's weight that some turn must match.
	relevant = 0.2
	// strong and weak are scores, as shares of the best. Below weak nothing is quoted.
	strong = 0.5
	weak   = 0.08
	// A reply seldom repeats the words of the question before it, so messages
	// lend part of their score to their neighbours.
	toNext     = 0.55
	toPrevious = 0.45
	fade       = 0.8
	neighbours = 4
)

// Index is the full-text search over one store's transcripts.
type Index interface {
	// Postings returns, for each term, the latest turns before turn n that hold it, newest first.
	Postings(ctx context.Context, session string, terms []string, n, limit int) ([][]int, error)
	Turns(ctx context.Context, session string, numbers []int) ([]turn.Exchange, error)
}

// Recall searches a session's first n turns for what bears on message, which
// is said at now. It returns quotes, best first, and none if nothing is relevant.
func Recall(ctx context.Context, index Index, session string, n int, message string, now time.Time) ([]Quote, error) {
	terms := queryTerms(message, now)
	if len(terms) == 0 {
		return nil, nil
	}
	postings, err := index.Postings(ctx, session, terms, n+1, mostPostings)
	if err != nil {
		return nil, err
	}
	s := weigh(terms, postings, n)
	candidates := s.candidates()
	if len(candidates) == 0 {
		return nil, nil
	}
	turns, err := index.Turns(ctx, session, candidates)
	if err != nil {
		return nil, err
	}
	return s.rank(turns), nil
}

func queryTerms(message string, now time.Time) []string {
	message = text.Head(message, 600) + "\n" + text.Tail(message, 300)
	terms := words.DatesIn(message, now)
	for _, term := range words.Terms(message) {
		if !asking(term) && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	slices.Sort(terms)
	terms = slices.Compact(terms)
	// Longer words tend to be rarer, and so to say more.
	slices.SortStableFunc(terms, func(a, b string) int { return len(b) - len(a) })
	return terms[:min(len(terms), mostTerms)]
}

// asking reports whether a stem belongs to the way one asks, and not to what is asked about.
func asking(stem string) bool {
	switch stem {
	case "tell", "told", "say", "said", "mention", "rememb", "remind", "recal", "earlier", "explain", "describ", "give", "show",
		"know", "answer", "repli", "sentenc", "briefli", "kind", "type", "mani", "much", "thing", "someth", "anyth", "let", "get":
		return true
	}
	return false
}

// search is a query with what the index said of it.
type search struct {
	terms   []string
	weights []float64
	// total is the weight of the whole query.
	total float64
	// holds lists, for each turn, the terms that it is known to hold.
	holds map[int][]int
	n     int
}

// weigh gives each term BM25's inverse document frequency within the session,
// a little steeper, since one rare word says more than two common ones.
func weigh(terms []string, postings [][]int, n int) search {
	s := search{terms: terms, weights: make([]float64, len(terms)), holds: map[int][]int{}, n: n}
	all := float64(n + 20) // in a few turns every word looks common
	for i, turns := range postings {
		count := float64(len(turns))
		if len(turns) == mostPostings {
			count *= float64(n) / float64(n+1-turns[len(turns)-1]) // as dense before the list's end as in it
		}
		s.weights[i] = math.Pow(max(0.1, math.Log((all-count+0.5)/(count+0.5))), 1.3)
		if len(turns) == 0 {
			s.weights[i] /= 3 // it may only be another word for something that was said
		}
		s.total += s.weights[i]
		for _, t := range turns {
			s.holds[t] = append(s.holds[t], i)
		}
	}
	return s
}

// candidates returns the turns that are worth reading, neighbours included.
func (s search) candidates() []int {
	scores := map[int]float64{}
	best := 0.0
	for _, t := range slices.Sorted(maps.Keys(s.holds)) {
		score := 0.0
		for _, term := range s.holds[t] {
			score += s.weights[term]
		}
		best = max(best, score)
		scores[t] += score
		scores[t+1] += score * toNext * fade
		scores[t-1] += score * toPrevious * fade
	}
	if best < relevant*s.total {
		return nil
	}
	maps.DeleteFunc(scores, func(t int, score float64) bool { return t < 1 || t > s.n || score < weak*best })
	turns := slices.SortedFunc(maps.Keys(scores), func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), b-a) })
	return turns[:min(len(turns), mostTurns)]
}

// rank scores the messages of turns, which are in order.
func (s search) rank(turns []turn.Exchange) []Quote {
	var quotes []Quote
	var own []float64
	for _, e := range turns {
		add := func(role, said string, at time.Time) {
			if text.Blank(said) {
				return
			}
			q := Quote{Of: e, Turn: e.Turn, Index: len(quotes), Role: role, Time: at, Text: s.excerpt(said)}
			quotes = append(quotes, q)
			own = append(own, s.score(q))
		}
		add(agents.User, e.Input, e.Time)
		for _, a := range e.Answers {
			add(agents.Assistant, a.Text, cmp.Or(a.Time, e.Time))
		}
	}
	best := 0.0
	for i := range quotes {
		q := &quotes[i]
		q.Score = own[i] + lent(quotes, own, i, -1)*toNext + lent(quotes, own, i, 1)*toPrevious
		best = max(best, q.Score)
	}
	for i := range quotes {
		quotes[i].Score /= best
	}
	quotes = slices.DeleteFunc(quotes, func(q Quote) bool { return !(q.Score >= weak) })
	slices.SortFunc(quotes, func(a, b Quote) int { return cmp.Or(cmp.Compare(b.Score, a.Score), b.Index-a.Index) })
	// Of a thing that was said many times, the latest is enough.
	seen := map[string]bool{}
	return slices.DeleteFunc(quotes, func(q Quote) bool {
		again := seen[q.Text]
		seen[q.Text] = true
		return again
	})
}

// lent is the best score, fading with distance, of the messages on one side of message i.
func lent(quotes []Quote, own []float64, i, side int) (score float64) {
	share := 1.0
	for j := i + side; j != i+(neighbours+1)*side && j >= 0 && j < len(quotes); j += side {
		if gap := quotes[j].Turn - quotes[j-side].Turn; gap*side > 1 {
			break
		}
		score = max(score, own[j]*share)
		share *= fade
	}
	return score
}

// score adds the weights of the terms in a message. The index has said which
// the turn holds; stemming the message again would cost more than the search.
func (s search) score(q Quote) (score float64) {
	folded := words.Fold(q.Text)
	dates := words.DateTerms(q.Time)
	for i, term := range s.terms {
		certain := slices.Contains(s.holds[q.Turn], i)
		if slices.Contains(dates, term) || certain && strings.Contains(folded, root(term)) || strings.Contains(folded, " "+term+" ") {
			score += s.weights[i]
		}
	}
	return score * math.Pow(float64(len(q.Text)+40), -0.25) // a long message holds more words by chance, and costs more
}

// root is the part of a stem that the words behind it start with.
func root(stem string) string {
	if len(stem) > 3 {
		return strings.TrimRight(stem, "ie")
	}
	return stem
}

// excerpt returns a long message's best passage, word for word.
func (s search) excerpt(message string) string {
	if len(message) <= longestQuote {
		return message
	}
	lower := []byte(message) // of ASCII only, so that offsets hold
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	haystack := string(lower)
	start := 0
	best := 0.0
	for _, term := range s.terms {
		for at, tries := 0, 0; tries < 8; at, tries = at+1, tries+1 {
			next := strings.Index(haystack[at:], root(term))
			if next < 0 {
				break
			}
			at += next
			from := max(0, min(at-longestQuote/3, len(message)-longestQuote))
			score := 0.0
			for i, other := range s.terms {
				if strings.Contains(haystack[from:from+longestQuote], root(other)) {
					score += s.weights[i]
				}
			}
			if score > best {
				start = from
				best = score
			}
		}
	}
	rest := text.Tail(message, len(message)-start)
	passage := text.Head(rest, longestQuote)
	if len(passage) < len(rest) {
		passage += " […]"
	}
	if start > 0 {
		passage = "[…] " + passage
	}
	return passage
}
