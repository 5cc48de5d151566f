package store

import (
	"errors"
	"testing"

	"github.com/usher/usher/supervisor/turn"
)

func messageVectors(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	scope := turn.Scope{Owner: "me"}
	check(t, errors.Join(add(t, s, "s", "", "a"), add(t, s, "s", "a", "b"), add(t, s, "s", "b", "c"), add(t, s, "other", "", "d")))
	waiting := must(s.UnencodedMessages(ctx, scope, "e", 10))
	same(t, "waiting", len(waiting), "4")
	for i := range waiting {
		waiting[i].Vector = []float32{float32(waiting[i].Text[0] - 'a')}
	}
	must(s.Undo(ctx, "s"))
	check(t, s.SaveVectors(ctx, scope, "e", waiting))
	same(t, "without the one that was undone meanwhile", must(s.MessageVectors(ctx, scope, "e")), "[[0] [1] [3]]")
	same(t, "still waiting", must(s.UnencodedMessages(ctx, scope, "e", 10)), "[]")
	same(t, "waiting for another encoder", len(must(s.UnencodedMessages(ctx, scope, "f", 10))), "3")
	same(t, "another user's", must(s.MessageVectors(ctx, turn.Scope{Owner: "you"}, "e")), "[]")

	must(s.Undo(ctx, "s"))
	check(t, s.Delete(ctx, "other"))
	same(t, "after an undo and a deletion", must(s.MessageVectors(ctx, scope, "e")), "[[0]]")
	same(t, "counted", must(s.Learning(ctx, scope)).Messages, "1")
}
