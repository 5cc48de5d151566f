package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/usher/usher/knowledge/rank"
	"github.com/usher/usher/supervisor/turn"
)

// imported stores a session of n turns, whose inputs are w1, w2 and so on.
func imported(t *testing.T, s *Store, n int) (id string, inputs []string) {
	var turns []turn.Exchange
	for i := range n {
		inputs = append(inputs, fmt.Sprint("w", i+1))
		turns = append(turns, turn.Exchange{Input: inputs[i], Status: turn.OK, Answers: []turn.Answer{{Agent: inputs[i], Text: "fine"}}})
	}
	return must(s.Import(t.Context(), "me", "first", turns)), inputs
}

func rowsIn(t *testing.T, s *Store, table string) int {
	return must(collect(s.on(t.Context()), scanValue[int], `SELECT count(*) FROM `+table))[0]
}

func sharedTurns(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	base, _ := imported(t, s, 300)
	snapshots := must(s.Records(ctx, base, 0))
	var blobs turn.Blobs
	hash := blobs.Put("the summary's request")
	check(t, s.SaveSummary(ctx, snapshots[49].Snapshot, turn.Step{Output: "early", Name: hash, Usage: turn.Usage{Calls: 1}}, blobs.All()))
	check(t, s.SaveSummary(ctx, snapshots[279].Snapshot, turn.Step{Output: "late"}, nil))
	side := []rank.Vector{rank.Pack([]float32{1})}
	check(t, s.SaveTurnVectors(ctx, "e", []turn.Vectors{{Snapshot: snapshots[0].Snapshot, Input: side, Answer: side}}))

	fork := must(s.Fork(ctx, Session{ID: base}, 250))
	same(t, "the turns that are stored", rowsIn(t, s, "turns"), "400")
	next := &turn.Record{Session: fork, Snapshot: "next", Input: "next", Status: turn.OK}
	check(t, s.Commit(ctx, next, turn.Scope{Owner: "me", Team: "second"}, must(s.Head(ctx, fork)).Snapshot))
	describe := func() string {
		c := must(s.Conversation(ctx, fork, 1<<20, true))
		backlog, _, err := s.Backlog(ctx, fork, 160, 1<<20)
		check(t, err)
		teams := map[string]int{}
		check(t, s.Each(ctx, Selection{User: "me", Session: fork}, func(c *Counted) { teams[c.Team]++ }))
		found := func(query string) bool {
			return slices.ContainsFunc(must(s.Search(ctx, Whose{User: "me"}, query, 9)), func(h Hit) bool { return h.Session == fork })
		}
		return fmt.Sprintln(c.Summary, len(c.Turns), len(backlog.Turns), len(must(s.Conversation(ctx, fork, 10, false)).Turns), teams,
			must(s.Postings(ctx, fork, []string{"w7", "w200", "w260"}, 999, 9)), found("w7"), found("w260"),
			must(s.Explained(ctx, fork, 50)).Steps[0].Output, must(s.Blob(ctx, fork, hash)), must(s.SummaryUsage(ctx, Selection{User: "me", Session: fork})).Calls,
			len(must(s.TurnVectors(ctx, fork, "e", 0))), must(s.UnembeddedTurns(ctx, fork, "e", 1))[0].Turn,
			slices.Contains(must(s.AnsweredBy(ctx, Selection{User: "me"}, "w7")), fork), must(s.Span(ctx, fork, 7, 7))[0].Snapshot == fork+".7")
	}
	const want = "{50 early} 203 110 2 map[first:250 second:1] [[7] [200] []] true false early the summary's request 1 1 2 true true\n"
	same(t, "while it shares", describe(), want)

	snapshot := must(s.GetSnapshot(ctx, fork+".140"))
	same(t, "a shared turn's snapshot", []any{snapshot.SessionID == fork, snapshot.ParentID == fork+".139", len(snapshot.State.Messages)}, "[true true 8]")
	fails(t, errOf(s.Record(ctx, fork+".999")), turn.ErrNotFound)
	check(t, s.Delete(ctx, base))
	same(t, "without its base", describe(), want)
	same(t, "the turns that are left", rowsIn(t, s, "turns"), "251")

	other := must(s.Fork(ctx, Session{ID: fork}, 251))
	whole := must(s.Export(ctx, Session{ID: must(s.Fork(ctx, Session{ID: other}, 251))}))
	same(t, "an export", []any{len(whole.Turns), whole.Validate()}, "[251 <nil>]")
	check(t, s.Erase(ctx, "me"))
	same(t, "after all have gone", []int{rowsIn(t, s, "turns"), rowsIn(t, s, "search"), rowsIn(t, s, "blobs")}, "[0 0 0]")
}

// randomForks forks, extends, rewinds and deletes sessions, and compares each with a list of what it should hold.
func randomForks(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	random := rand.New(rand.NewPCG(4, 2))
	first, inputs := imported(t, s, 330)
	ids := []string{first}
	paths := map[string][]string{first: inputs}
	for step := range 60 {
		at := random.IntN(len(ids))
		id := ids[at]
		n := len(paths[id]) - random.IntN(min(len(paths[id]), 120))*random.IntN(2)
		switch choice := random.IntN(10); {
		case choice < 4:
			fork := must(s.Fork(ctx, Session{ID: id}, n))
			ids = append(ids, fork)
			paths[fork] = paths[id][:n]
		case choice < 7:
			lease := leaseOf(id, fmt.Sprint("x", step))
			lease.After = must(s.Span(ctx, id, n, n))[0].Snapshot
			check(t, add(t, s, id, must(s.Lease(ctx, lease)).Head, lease.Snapshot))
			paths[id] = slices.Concat(paths[id][:n], []string{lease.Snapshot})
		case choice < 8 && n > 1:
			must(s.Undo(ctx, id))
			paths[id] = paths[id][:len(paths[id])-1]
		case len(ids) > 1:
			check(t, s.Delete(ctx, id))
			ids = slices.Delete(ids, at, at+1)
		}
		for _, id := range ids[max(0, len(ids)-3):] {
			same(t, fmt.Sprint("the path after step ", step), path(t, s, id), strings.Join(paths[id], " "))
			n := 1 + random.IntN(len(paths[id]))
			same(t, "a word's turns", must(s.Postings(ctx, id, paths[id][n-1:n], 999, 9)), fmt.Sprint([][]int{{n}}))
		}
	}
	for _, id := range ids {
		check(t, must(s.Export(ctx, Session{ID: id})).Validate())
		same(t, "the last path", path(t, s, id), strings.Join(paths[id], " "))
	}
}

func forkRaces(t *testing.T, open opener) {
	s := open()
	other := open()
	ctx := t.Context()
	base, inputs := imported(t, s, 150)
	forks := []string{must(s.Fork(ctx, Session{ID: base}, 150)), "", "", ""}
	errs := make([]error, len(forks))
	var group sync.WaitGroup
	for i := 1; i < len(forks); i++ {
		group.Go(func() { forks[i], errs[i] = s.Fork(ctx, Session{ID: forks[0]}, 150) })
	}
	errs[0] = other.Delete(ctx, base)
	group.Wait()
	check(t, errors.Join(errs...))
	for _, fork := range forks {
		same(t, "a fork made while its base was deleted", path(t, s, fork), strings.Join(inputs, " "))
	}
}
