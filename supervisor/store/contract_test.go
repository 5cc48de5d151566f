package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/internal/need"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"

	"github.com/usher/usher/agents"
)

// opener opens one database once more, as another process would.
type opener func() *Store

// TestContract holds both databases to the same behaviour.
func TestContract(t *testing.T) {
	for kind, start := range map[string]func(*testing.T) func(string) string{"sqlite": sqliteFiles, "postgres": postgresSchemas} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			fresh := start(t)
			for name, test := range map[string]func(*testing.T, opener){
				"paths": paths, "leases": leasing, "deaths": deaths, "aborts": aborts, "races": races, "pauses": pauses, "claims": claiming,
				"search": searching, "prefixes": prefixes, "facts": facts, "lessons": lessons, "limits": limits, "forks": forks,
				"tokens": tokens, "erase": erasing, "migrations": migrating, "odd_text": oddText, "quotas": quotas, "sign_ins": signIns,
				"message_vectors": messageVectors, "turn_vectors": turnVectors, "shared_turns": sharedTurns, "random_forks": randomForks,
				"fork_races": forkRaces, "figures": figures,
			} {
				t.Run(name, func(t *testing.T) {
					address := fresh(name)
					test(t, func() *Store {
						s := must(Open(t.Context(), address))
						t.Cleanup(func() { s.Close() })
						return s
					})
				})
			}
		})
	}
}

func sqliteFiles(t *testing.T) func(string) string {
	dir := t.TempDir()
	return func(name string) string { return filepath.Join(dir, name+".db") }
}

func postgresSchemas(t *testing.T) func(string) string {
	url := need.Postgres(t).URL
	admin := must(Open(t.Context(), url))
	t.Cleanup(func() { admin.Close() })
	return func(name string) string {
		must(admin.pool.ExecContext(t.Context(), `CREATE SCHEMA `+name))
		return url + "&search_path=" + name
	}
}

func same(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s = %v, want %s", what, got, want)
	}
}

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

func leaseOf(session, input string) turn.Lease {
	return turn.Lease{Session: session, Owner: "me", Snapshot: input, Message: turn.Exchange{Input: input}}
}

func paths(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	check(t, errors.Join(add(t, s, "s", "", "root"), add(t, s, "s", "root", "apple"), add(t, s, "s", "apple", "core")))
	check(t, s.SaveSummary(ctx, "apple", turn.Step{Output: "about apples", Usage: turn.Usage{Calls: 1}}, nil))
	fails(t, add(t, s, "s", "root", "late"), turn.ErrHeadMoved)
	check(t, add(t, s, "s", "apple", "core")) // as after a lost acknowledgement
	branch := func(after, input string) string {
		l := leaseOf("s", input)
		l.After = after
		check(t, add(t, s, "s", must(s.Lease(ctx, l)).Head, input))
		return fmt.Sprint(path(t, s, "s"), "|", must(s.Conversation(ctx, "s", 100, true)).Summary.Text, "|", must(s.Postings(ctx, "s", []string{"appl", "pear"}, 9, 9)))
	}
	same(t, "the branch", branch("root", "pear"), "root pear||[[] [2]]")
	same(t, "the way back", branch("core", "pip"), "root apple core pip|about apples|[[2] []]")
	backlog, snapshots, err := s.Backlog(ctx, "s", 3, 100)
	same(t, "the backlog", fmt.Sprint(backlog.Summary.Through, snapshots, err), "2 [core] <nil>")
	same(t, "the summaries' calls", must(s.SummaryUsage(ctx, Selection{Everyone: true})).Calls, "1")
	same(t, "undone", must(s.Undo(ctx, "s")).Input, "pip")
	same(t, "turns", len(must(s.Turns(ctx, "s", []int{1, 3, 4}))), "2")
	old := must(s.GetSnapshot(ctx, "pear"))
	same(t, "an old snapshot", fmt.Sprint(old.ParentID, len(old.State.Messages), old.State.Custom.User, old.State.Custom.Head), "root2mecore")
}

func leasing(t *testing.T, open opener) {
	s := open()
	other := open()
	ctx := t.Context()
	s.leaseFor = time.Second
	start := must(s.Lease(ctx, leaseOf("s", "never committed")))
	time.Sleep(3 * s.leaseFor / 2)
	fails(t, errOf(other.Lease(ctx, leaseOf("s", "b"))), turn.ErrBusy)
	fails(t, other.Delete(ctx, "s"), turn.ErrBusy)
	same(t, "status", must(other.GetSnapshot(ctx, "never committed")).Status, "pending")
	start.Release()
	fails(t, errOf(other.Lease(ctx, turn.Lease{Session: "s", Owner: "you", Snapshot: "c"})), turn.ErrNotFound)
	fails(t, errOf(other.Lease(ctx, leaseOf("s", "never committed"))), turn.ErrTaken)
	same(t, "the journalled message", path(t, s, "s"), "never committed")
}

func deaths(t *testing.T, open opener) {
	dead := open()
	s := open()
	ctx := t.Context()
	dead.leaseFor = 100 * time.Millisecond
	check(t, add(t, s, "s", "", "first"))
	must(dead.Lease(ctx, leaseOf("s", "orphan")))
	dead.leases.drop("orphan")
	time.Sleep(3 * dead.leaseFor)
	snapshot := must(s.GetLatestSnapshot(ctx, "s"))
	same(t, "the snapshot", fmt.Sprint(snapshot.SnapshotID, " ", snapshot.Status, len(snapshot.State.Messages)), "orphan failed2")
	same(t, "the next turn's head", must(s.Lease(ctx, leaseOf("s", "next"))).Head, "orphan")
}

func aborts(t *testing.T, open opener) {
	s := open()
	other := open()
	ctx := t.Context()
	aborted := make(chan struct{})
	l := leaseOf("s", "slow")
	l.Detached = true
	l.Abort = sync.OnceFunc(func() { close(aborted) })
	defer must(s.Lease(ctx, l)).Release()
	check(t, other.Abort(ctx, "slow"))
	<-aborted
	same(t, "status", must(other.GetLatestSnapshot(ctx, "s")).Status, string(aix.SnapshotStatusAborting))
}

func races(t *testing.T, open opener) {
	stores := []*Store{open(), open()}
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			s := stores[i%2]
			input := fmt.Sprint("m", i)
			start, err := s.Lease(t.Context(), leaseOf("s", input))
			for ; errors.Is(err, turn.ErrBusy); start, err = s.Lease(t.Context(), leaseOf("s", input)) {
				time.Sleep(5 * time.Millisecond)
			}
			if err := errors.Join(err, add(t, s, "s", start.Head, input)); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	same(t, "turns", len(strings.Fields(path(t, stores[0], "s"))), "20")
}

func pause(t *testing.T, s *Store, session, call string) {
	r := &turn.Record{Session: session, Snapshot: session + " paused", Pause: new(turn.Pause), SessionState: tools.SessionState{Allowed: []string{"x"}}}
	r.Input = "do it"
	r.Status = turn.AwaitingApproval
	r.Pending = []turn.Pending{{ID: call, Input: []byte("{}")}}
	r.Steps = []*turn.Step{{Kind: turn.ToolStep, Waiting: true, Approval: &turn.Approval{ID: call}}}
	check(t, s.Commit(t.Context(), r, turn.Scope{Owner: "me"}, ""))
}

func pauses(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	pause(t, s, "s", "one")
	resume := turn.Lease{Session: "s", Owner: "me", Snapshot: "done"}
	must(s.Lease(ctx, resume)).Release()
	same(t, "pending after a release", len(must(s.Head(ctx, "s")).Pending), "1")
	start := must(s.Lease(ctx, resume))
	same(t, "kept", start.State.Allowed, "[x]")
	check(t, add(t, s, "s", start.Head, "done"))
	same(t, "the path", path(t, s, "s"), "done")
	resume.Snapshot = "again"
	resume.After = "s paused"
	fails(t, errOf(s.Lease(ctx, resume)), turn.ErrNothingPending)

	pause(t, s, "t", "two")
	check(t, add(t, s, "t", must(s.Lease(ctx, leaseOf("t", "never mind"))).Head, "never mind"))
	denied := must(s.Records(ctx, "t", 0))[0]
	same(t, "the denied turn", fmt.Sprint(denied.Status, denied.Pending, denied.Steps[0].Approval.Decision), "cancelled[]no")
	same(t, "a late claim", *must(s.Claim(ctx, "t", "two")), fmt.Sprint(turn.Superseded()))
}

func claiming(t *testing.T, open opener) {
	stores := []*Store{open(), open()}
	ctx := t.Context()
	var winners atomic.Int32
	var group sync.WaitGroup
	for i := range 10 {
		group.Go(func() {
			if earlier := must(stores[i%2].Claim(ctx, "s", "call")); earlier == nil {
				winners.Add(1)
			} else if *earlier != turn.Unknown() {
				t.Errorf("before the report: %v", earlier)
			}
		})
	}
	group.Wait()
	s := stores[0]
	check(t, errors.Join(s.Report(ctx, "call", turn.Result{Output: "sent"}), add(t, s, "s", "", "x")))
	same(t, "winners and result", fmt.Sprint(winners.Load(), must(s.Claim(ctx, "fork", "call")).Output), "1sent")
	check(t, s.Delete(ctx, "s"))
	same(t, "after its session has gone", *must(s.Claim(ctx, "fork", "call")), fmt.Sprint(turn.Unknown()))
}

func searching(t *testing.T, open opener) {
	s := open()
	check(t, errors.Join(add(t, s, "s", "", "Running to São Paulo 🙂"), add(t, s, "t", "", "东京很大")))
	for query, want := range map[string]string{"runs": "1", "SAO": "1", `"paulo* OR (`: "1", "paulo madrid": "0", "东京": "1", "🙂": "1", "%": "0", "#1": "0"} {
		same(t, query, len(must(s.Search(t.Context(), Whose{User: "me"}, query, 9))), want)
		same(t, query+" for another", len(must(s.Search(t.Context(), Whose{User: "you"}, query, 9))), "0")
		same(t, query+" for an operator", len(must(s.Search(t.Context(), Whose{Everyone: true}, query, 9))), want)
	}
}

func prefixes(t *testing.T, open opener) {
	s := open()
	const made, other = "7d1f0a52-0000-4000-8000-000000000001", "7d1f0b00-0000-4000-8000-000000000002"
	check(t, errors.Join(add(t, s, made, "", "1"), add(t, s, other, "", "2"), add(t, s, "order-12", "", "3"), add(t, s, "xyz", "", "4")))
	for prefix, want := range map[string]string{
		"7d1f0a": made, "7d1f": "several", "7": "not found", "order-12": "order-12", "order-1": "not found", "%": "not found", "": "not found",
	} {
		if session, err := s.Find(t.Context(), Whose{User: "me"}, prefix); session.ID != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %q, %v", prefix, session.ID, err)
		}
	}
	same(t, "the latest", must(s.Sessions(t.Context(), Whose{User: "me"}, 1))[0].ID, "xyz")
	same(t, "everyone's", len(must(s.Sessions(t.Context(), Whose{Everyone: true}, 0))), "4")
	visited := 0
	check(t, s.Each(t.Context(), Selection{User: "me"}, func(*Counted) { visited++ }))
	same(t, "visited", visited, "4")
}

func facts(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	first := must(s.Remember(ctx, "me", "likes tea"))
	same(t, "said again", must(s.Remember(ctx, "me", "likes  tea")).ID, fmt.Sprint(first.ID))
	fails(t, errOf(s.Forget(ctx, "you", "tea")), turn.ErrNotFound)
	must(s.Forget(ctx, "me", "tea"))
	same(t, "facts", must(s.Facts(ctx, "me")), "[]")
}

func lessons(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	scope := turn.Scope{Owner: "me", Version: "1", Prompt: "p"}
	check(t, errors.Join(add(t, s, "s", "", "a"), add(t, s, "s", "a", "b")))
	for snapshot, by := range map[string]turn.Decider{"a": turn.ByUser, "b": turn.ByModel} {
		check(t, s.Teach(ctx, scope, snapshot, &turn.Lesson{Input: snapshot, Agents: agents.Labels{"x"}, By: by, Vector: []float32{0.5}}))
	}
	fails(t, s.Teach(ctx, turn.Scope{Owner: "you"}, "a", nil), turn.ErrNotFound)
	same(t, "lessons", must(s.Learning(ctx, scope)).Lessons, "2")
	scope.Version = "2"
	scope.Prompt = "q"
	left := must(s.Lessons(ctx, scope))
	same(t, "after an edit", fmt.Sprint(len(left), left[0].By, left[0].Vector, must(s.Learning(ctx, scope)).Edited), "1user[0.5] true")
	fails(t, errOf(s.Unlearn(ctx, scope, 999)), turn.ErrNotFound)
	same(t, "unlearned", must(s.Unlearn(ctx, scope, left[0].ID)), "1")
}

func limits(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	check(t, errors.Join(s.SaveLimits(ctx, "m", turn.Limits{Window: 1}), s.SaveLimits(ctx, "m", turn.Limits{Window: 2})))
	same(t, "window", must(s.Limits(ctx, "m")).Window, "2")
}

func forks(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	parent := ""
	var hashes []string
	for _, text := range []string{"early", "late"} {
		var blobs turn.Blobs
		hashes = append(hashes, blobs.Put(text))
		r := &turn.Record{Session: "s", Snapshot: text, Blobs: blobs.All(), SessionState: tools.SessionState{Artifacts: map[string]string{"a.md": blobs.Put(text)}}}
		check(t, s.Commit(ctx, r, turn.Scope{Owner: "me"}, parent))
		parent = text
	}
	fork := must(s.Fork(ctx, Session{ID: "s"}, 1))
	check(t, s.Delete(ctx, "s"))
	same(t, "artifacts", must(s.Artifacts(ctx, must(s.Head(ctx, fork)))), "[{a.md early}]")
	fails(t, errOf(s.Blob(ctx, fork, hashes[1])), turn.ErrNotFound)
	same(t, "an import", path(t, s, must(s.Import(ctx, "me", "", []turn.Exchange{{Input: "a"}, {Input: "b"}}))), "a b")
}

func tokens(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	same(t, "at first", must(s.HasTokens(ctx)), "false")
	made, secret, err := s.CreateToken(ctx, "me", true)
	check(t, err)
	same(t, "the token", must(s.Authenticate(ctx, secret)), fmt.Sprint(made))
	fails(t, errOf(s.Authenticate(ctx, hashOf(secret))), turn.ErrNotFound)
	must(s.RevokeTokens(ctx, made.ID))
	fails(t, errOf(s.Authenticate(ctx, secret)), turn.ErrNotFound)
	same(t, "once all are revoked", fmt.Sprint(must(s.HasTokens(ctx)), must(s.Tokens(ctx))[0].Revoked), "true true")
}

func erasing(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	check(t, add(t, s, "s", "", "private"))
	check(t, s.Teach(ctx, turn.Scope{Owner: "me", Version: "1"}, "private", &turn.Lesson{Agents: agents.Labels{"x"}}))
	must(s.Remember(ctx, "me", "a fact"))
	must(s.Remember(ctx, "you", "a fact"))
	_, secret, _ := s.CreateToken(ctx, "me", false)
	check(t, s.Erase(ctx, "me"))
	fails(t, errOf(s.Authenticate(ctx, secret)), turn.ErrNotFound)
	for table, want := range map[string]string{"sessions": "0", "turns": "0", "lessons": "0", "teams": "0", "search": "0", "facts": "1"} {
		same(t, table, must(collect(s.on(ctx), scanValue[int], `SELECT count(*) FROM `+table))[0], want)
	}
}

func migrating(t *testing.T, open opener) {
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { open() })
	}
	group.Wait()
	s := open()
	check(t, s.change(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)`))
	defer func() {
		same(t, "a newer format is refused", strings.Contains(fmt.Sprint(recover()), "upgrade usher"), "true")
	}()
	open()
}

func oddText(t *testing.T, open opener) {
	s := open()
	check(t, add(t, s, "s", "", "nul\x00 \\x00 '; -- $1 ?"))
	same(t, "the text", path(t, s, "s"), "nul\uFFFD \\x00 '; -- $1 ?")
}

func TestAnAddressIsShownWithoutItsPassword(t *testing.T) {
	for _, address := range []string{
		"postgres://me:hunter2@127.0.0.1:1/db", "postgres://127.0.0.1:1/db?password=hunter2", "postgres://me:hunter2/x@127.0.0.1:1/db",
		"postgres://me:a@hunter2@127.0.0.1:1/db", "mysql://me:hunter2@127.0.0.1:1/db",
	} {
		if _, err := Open(t.Context(), address); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
