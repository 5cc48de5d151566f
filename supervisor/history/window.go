package history

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/internal/text"
)

// alwaysShown turns stay in view, clipped if need be, since follow-ups lean on them.
const alwaysShown = 2

// cheapMiss is how many tokens a fast model reads afresh without anyone noticing.
const cheapMiss = 2500

func latest(pairs []pair) []pair { return pairs[max(0, len(pairs)-alwaysShown):] }

// past is the history that one request shows.
type past struct {
	summary string
	turns   []pair
	recall  string
}

// pair is a turn as a model sees it. Tool traffic is left out, so no cut can
// separate a call from its result.
type pair struct {
	n             int
	input, answer string
	tokens        int
	clipped       bool
}

func pairOf(e turn.Exchange, b Budget) pair {
	p := shown(e)
	p.tokens = b.Count(p.input) + b.Count(p.answer) + 2*perMessage
	return p
}

// shown is how a whole turn reads. Stored layouts rely on it, so it must not change.
func shown(e turn.Exchange) pair {
	p := pair{n: e.Turn, input: e.Input, answer: e.Text()}
	switch {
	case text.Blank(p.answer):
		p.answer = "[no answer]"
	case e.Status == turn.Failed || e.Status == turn.Cancelled:
		p.answer += " [interrupted]"
	}
	if text.Blank(p.input) {
		p.input = "[no message]"
	}
	return p
}

// unsummarized returns the turns that could be shown in order.
func unsummarized(c turn.Conversation, b Budget) []pair {
	turns := c.After(min(c.Summary.Through, c.Last().Turn-alwaysShown))
	pairs := make([]pair, len(turns))
	for i, e := range turns {
		pairs[i] = pairOf(e, b)
	}
	return pairs
}

func size(pairs []pair) (tokens int) {
	for _, p := range pairs {
		tokens += p.tokens
	}
	return tokens
}

// fitPast shares the history budget between the summary, the latest turns and recall, within
// the tokens that are free in the window. It notes in view what it showed.
func fitPast(c turn.Conversation, quotes []Quote, free int, b Budget, view *turn.View) (p past) {
	room := min(b.History, free)
	p.summary = summaryBlock(c.Summary, room/3, b)
	if p.summary != "" {
		view.Summary = c.Summary.Through
		view.Tokens.Summary = b.Count(p.summary + paragraph)
		room -= view.Tokens.Summary
	}
	all := unsummarized(c, b)
	anchored := len(all) > 0 && all[0].n <= c.Summary.Through+1
	p.turns = all
	cached := b.cachedTurns(all)
	roomIfCached := min(DefaultTokens, free) - view.Tokens.Summary
	switch {
	case cached != nil && size(cached)+b.mostRecall() <= roomIfCached:
		p.turns = cached
		room = size(cached) + b.mostRecall()
	case !anchored || all[0].n > 1 || size(all) > room:
		p.turns = window(all, anchored, max(room-b.recallReserve(), min(room, size(latest(all)))), b)
	}

	// Recall uses what the turns leave. It may push turns out only where the cache miss is cheap.
	firstShown := func() int { return c.Last().Turn + 1 - len(p.turns) }
	fixed := p.turns
	if size(p.turns) <= cheapMiss && b.mostRecall() == mostRecall {
		fixed = latest(p.turns)
	}
	recall := pickQuotes(quotes, firstShown(), min(b.mostRecall(), room-size(fixed)), b)
	if size(p.turns)+recall.tokens > room {
		p.turns = window(p.turns, false, room-recall.tokens, b)
		recall = pickQuotes(quotes, firstShown(), min(b.mostRecall(), room-size(p.turns)), b)
	}

	p.recall = recall.text
	view.Recalled = recall.turns
	view.Tokens.Turns = size(p.turns)
	view.Tokens.Recall = recall.tokens
	for _, t := range p.turns {
		view.From = cmp.Or(view.From, t.n)
		view.To = t.n
		if t.clipped {
			view.Clipped = append(view.Clipped, t.n)
		}
	}
	if b.ReadRate > 0 && len(p.turns) > 0 {
		view.LastTurnHash = p.turns[len(p.turns)-1].hash()
	}
	return p
}

// kept is how much of room stays filled after old turns are let go in one step.
func kept(room int) int { return max(room*2/5, room-2300) }

// window returns the latest turns that fit room. If they are anchored, the
// first is where the conversation or its summary left off.
//
// Dropping one turn at a time would change the prompt's start on every call.
// So the window starts at the roundest turn number that keeps it reasonably
// full, which stays the same for many turns and needs no stored state.
func window(pairs []pair, anchored bool, room int, b Budget) []pair {
	if anchored && size(pairs) <= room {
		return pairs
	}
	start := max(0, len(pairs)-alwaysShown)
	tokens := size(pairs[start:])
	if tokens > room {
		return squeeze(pairs[start:], room, b)
	}
	roundness := func(i int) int { return bits.TrailingZeros(uint(pairs[i].n - 1)) }
	best := -1
	for {
		if tokens >= kept(room) && (best < 0 || roundness(start) > roundness(best)) {
			best = start
		}
		if start == 0 || tokens+pairs[start-1].tokens > room {
			break
		}
		start--
		tokens += pairs[start].tokens
	}
	if best < 0 {
		best = start
	}
	return pairs[best:]
}

// squeeze clips turns to fit room, and drops those of which too little would be left.
func squeeze(pairs []pair, room int, b Budget) []pair {
	const least = 24
	for pairs = slices.Clone(pairs); len(pairs) > 0; pairs = pairs[1:] {
		var texts []*string
		for i := range pairs {
			texts = append(texts, &pairs[i].input, &pairs[i].answer)
		}
		limit := fairShare(texts, room-len(texts)*perMessage, b)
		if size(pairs) <= room {
			return pairs
		} else if limit < least*int(b.ratio()+0.99) {
			continue
		}
		for i, p := range pairs {
			input := b.Clip(p.input, limit)
			answer := b.Clip(p.answer, limit)
			pairs[i] = pair{p.n, input, answer, b.Count(input) + b.Count(answer) + 2*perMessage, input != p.input || answer != p.answer}
		}
		return pairs
	}
	return nil
}
