package store

import (
	"errors"
	"testing"

	"github.com/usher/usher/knowledge/rank"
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

func turnVectors(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	check(t, errors.Join(add(t, s, "s", "", "a"), add(t, s, "s", "a", "b"), add(t, s, "s", "b", "c")))
	made := func(snapshot string) turn.Vectors {
		return turn.Vectors{Snapshot: snapshot, Input: []rank.Vector{rank.Pack([]float32{-1, 0})}, Answer: []rank.Vector{rank.Pack([]float32{0, 1}), rank.Pack([]float32{1, 0})}}
	}
	check(t, s.SaveTurnVectors(ctx, "e", []turn.Vectors{made("a"), made("b"), made("b"), made("deleted")}))
	second := must(s.TurnVectors(ctx, "s", "e", 2))
	same(t, "from the second", len(second), "1")
	same(t, "its turn", []any{second[0].Turn, second[0].Snapshot}, "[2 b]")
	same(t, "its numbers", packSides(second[0]), "[1 2 129 0 0 127 127 0]")
	same(t, "next", must(s.UnembeddedTurns(ctx, "s", "e", 5))[0].Snapshot, "c")
	same(t, "for another encoder", len(must(s.UnembeddedTurns(ctx, "s", "f", 2))), "2")

	fork := must(s.Fork(ctx, Session{ID: "s"}, 1))
	must(s.Undo(ctx, "s"))
	must(s.Undo(ctx, "s"))
	same(t, "on the path", len(must(s.TurnVectors(ctx, "s", "e", 0))), "1")
	check(t, s.Delete(ctx, "s"))
	same(t, "the fork's", len(must(s.TurnVectors(ctx, fork, "e", 0))), "1")
	same(t, "all that are left", must(collect(s.on(ctx), scanValue[int], `SELECT count(*) FROM turn_vectors`)), "[1]")
}
