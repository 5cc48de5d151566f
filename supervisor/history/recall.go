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
	"github.com/usher/usher/knowledge/rank"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// These bound a search's cost, however long the conversation or the message.
const (
	mostTerms    = 16
	mostPostings = 96
	mostTurns    = 48
	mostAlike    = 24
	longestQuote = 900 // bytes
)

const (
	// Some turn must match a relevant share of a message's weight, or be related to it in meaning.
	relevant = 0.2
	related  = 0.3
	// strong and weak are scores, as shares of the best. Below weak nothing is quoted.
	strong = 0.5
	weak   = 0.08
	// A reply seldom repeats the words of the question before it, so messages
	// lend part of their score to their neighbours.
	toNext     = 0.39
	toPrevious = 0.32
	fade       = 0.6
	neighbours = 4
	// toAnswer is the further share that a message lends to the next if it has a question, since the next may answer it.
	toAnswer = 0.3
)

// Index is the search over one store's transcripts.
type Index interface {
	VectorStore
	// Postings returns, for each term, the latest turns before turn n that hold it, newest first.
	Postings(ctx context.Context, session string, terms []string, n, limit int) ([][]int, error)
}

// Recall searches a session's first n turns, by words and by meaning, for what bears on
// message, which is said at now. It returns quotes, best first, and none if nothing is relevant.
func Recall(ctx context.Context, index Index, vectors *Vectors, session string, n int, message string, now time.Time) ([]Quote, error) {
	terms := queryTerms(message, now)
	if len(terms) == 0 {
		return nil, nil
	}
	postings, err := index.Postings(ctx, session, terms, n+1, mostPostings)
	if err != nil {
		return nil, err
	}
	s := weigh(terms, postings, n)
	s.likeness, err = vectors.compare(ctx, index, session, n, s.withoutCommonWords(message))
	if err != nil {
		return nil, err
	}
	candidates := s.candidates()
	if len(candidates) == 0 {
		return nil, nil
	}
	turns, err := index.Turns(ctx, session, candidates)
	if err != nil {
		return nil, err
	}
	return s.quotes(turns), nil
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
	// counts are about how many turns hold each term.
	counts []float64
	// total is the weight of the whole query.
	total float64
	// holds lists, for each turn, the terms that it is known to hold.
	holds map[int][]int
	n     int
	// likeness is nil if the search is by words alone.
	likeness *likeness
}

// weigh gives each term BM25's inverse document frequency within the session,
// a little steeper, since one rare word says more than two common ones.
func weigh(terms []string, postings [][]int, n int) search {
	s := search{terms: terms, weights: make([]float64, len(terms)), holds: map[int][]int{}, n: n}
	for i, turns := range postings {
		count := float64(len(turns))
		if len(turns) == mostPostings {
			count *= float64(n) / float64(n+1-turns[len(turns)-1]) // as dense before the list's end as in it
		}
		s.counts = append(s.counts, count)
		s.weights[i] = math.Pow(rank.Rarity(count, float64(n)), 1.3)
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
		scores[t+1] += score * toNext
		scores[t-1] += score * toPrevious
	}
	alike, highest := s.likeness.mostAlike(mostAlike)
	if best < relevant*s.total && highest < related {
		return nil
	}
	maps.DeleteFunc(scores, func(t int, score float64) bool { return t < 1 || t > s.n || score < weak*best })
	turns := slices.SortedFunc(maps.Keys(scores), func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), b-a) })
	turns = turns[:min(len(turns), mostTurns)]
	for _, t := range alike {
		turns = append(turns, t-1, t, t+1)
	}
	return turns
}

// quotes scores the messages of turns, which are in order.
func (s search) quotes(turns []turn.Exchange) []Quote {
	var quotes []Quote
	var own []float64
	for _, e := range turns {
		add := func(role, said string, at time.Time) {
			if text.Blank(said) {
				return
			}
			q := Quote{Of: e, Turn: e.Turn, Index: len(quotes), Role: role, Time: at, Text: said}
			if len(said) > longestQuote {
				q.Text = s.excerpt(said, s.likeness.bestPart(e, role))
			}
			quotes = append(quotes, q)
			own = append(own, s.score(q))
		}
		add(agents.User, e.Input, e.Time)
		for _, a := range e.Answers {
			add(agents.Assistant, a.Text, cmp.Or(a.Time, e.Time))
		}
	}
	s.addMeaning(quotes, own)
	best := 0.0
	for i := range quotes {
		q := &quotes[i]
		q.Score = own[i] + lent(quotes, own, i, -1)*toNext + lent(quotes, own, i, 1)*toPrevious
		if i > 0 && quotes[i-1].Turn >= q.Turn-1 && strings.ContainsAny(quotes[i-1].Text, words.QuestionMarks) {
			q.Score += own[i-1] * toAnswer
		}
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

// lent adds up the scores, fading with distance, of the messages on one side of message i.
func lent(quotes []Quote, own []float64, i, side int) (score float64) {
	share := 1.0
	for j := i + side; j != i+(neighbours+1)*side && j >= 0 && j < len(quotes); j += side {
		if gap := quotes[j].Turn - quotes[j-side].Turn; gap*side > 1 {
			break
		}
		score += own[j] * share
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
	return score * brevity(q)
}

// brevity is less for a long message, which matches more by chance, and costs more.
func brevity(q Quote) float64 { return math.Pow(float64(len(q.Text)+40), -0.25) }

// root is the part of a stem that the words behind it start with.
func root(stem string) string {
	if len(stem) > 3 {
		return strings.TrimRight(stem, "ie")
	}
	return stem
}
