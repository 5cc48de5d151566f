package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// mostRecall bounds recall in a large budget, since none of it is ever cached.
const mostRecall = 1800

// mostRecall is less on a slow model: what it reads in a few seconds.
func (b Budget) mostRecall() int {
	if b.ReadRate == 0 {
		return mostRecall
	}
	return min(mostRecall, max(200, int(b.ReadRate*4)))
}

// recallReserve is kept free once turns have left the view, so that recall need not move the window.
func (b Budget) recallReserve() int {
	if b.mostRecall() < mostRecall {
		return min(b.mostRecall(), b.usable()/3)
	}
	return b.usable() / 10
}

// Quote is an earlier message that bears on the new one.
type Quote struct {
	Of   turn.Exchange
	Turn int
	// Index orders the messages of one turn.
	Index int
	Role  string
	Time  time.Time
	Text  string
	// Score is 1 for the best match.
	Score float64
	// Echo has it quoted even if nothing relevant has left the view.
	Echo bool
}

type recallBlock struct {
	text   string
	turns  []int
	tokens int
}

// pickQuotes takes the best quotes that fit room from the turns before firstShown.
func pickQuotes(quotes []Quote, firstShown, room int, b Budget) (block recallBlock) {
	var picked []Quote
	take := func(q Quote) {
		more := append(slices.Clone(picked), q)
		// Counting the quote alone first saves writing out a block that cannot fit.
		if block.tokens+b.Count(q.Text) > room {
			return
		}
		if next := writeQuotes(more, b); next.tokens <= room {
			picked = more
			block = next
		}
	}
	repeats := 0
	gone := slices.ContainsFunc(quotes, func(q Quote) bool { return q.Turn < firstShown && q.Score >= strong })
	for _, q := range quotes {
		switch {
		case q.Turn < firstShown && gone:
			take(q)
		case q.statement() && (gone || q.Echo) && repeats < 2:
			// A quote stands nearer the question than a correction of it that is
			// still in view, and would win. So that is quoted too.
			repeats++
			take(q)
		}
	}
	return block
}

// statement reports whether the quote is a close match in which the user told us something.
func (q Quote) statement() bool {
	return q.Role == agents.User && q.Score >= strong && !strings.HasSuffix(q.Text, "?") && !words.Asks(q.Text)
}

// Statements returns the quotes in which the user has stated what the message
// is about, if the best match is one, marked to be quoted even while they are
// in view. A small model overlooks them otherwise, or among other quotes.
func Statements(quotes []Quote) (stated []Quote) {
	for _, q := range quotes {
		q.Echo = q.statement()
		if q.Echo {
			stated = append(stated, q)
		}
	}
	if !slices.ContainsFunc(stated, func(q Quote) bool { return q.Turn == quotes[0].Turn }) {
		return nil
	}
	return stated
}

func writeQuotes(quotes []Quote, b Budget) (block recallBlock) {
	slices.SortFunc(quotes, func(a, b Quote) int { return cmp.Or(a.Turn-b.Turn, a.Index-b.Index) })
	var lines []string
	var day time.Time
	for _, q := range quotes {
		if !q.Time.IsZero() && (q.Time.YearDay() != day.YearDay() || q.Time.Year() != day.Year()) {
			day = q.Time
			lines = append(lines, day.Format("[2 January 2006]"))
		}
		lines = append(lines, q.Role+": "+q.Text)
		block.turns = append(block.turns, q.Turn)
	}
	block.turns = slices.Compact(block.turns)
	block.text = quoted(recallHeading, "earlier", strings.Join(lines, "\n"))
	if len(quotes) > 1 {
		block.text += "\n" + recallFooter
	}
	block.tokens = b.Count(block.text + paragraph)
	return block
}
