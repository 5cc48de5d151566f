//go:build unix

package cmd

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/usher/usher/internal/need"
)

// Each file in testdata/formats was written by an usher of that format, and is never changed.

func (m machine) withCopyOf(fixture string) machine {
	must(0, os.WriteFile(filepath.Join(m.home, "usher.db"), must(os.ReadFile(filepath.Join("testdata", "formats", fixture))), 0o600))
	return m
}

// expectFormat2 checks a session of four turns, with a correction and a summary, and a fact.
func (m machine) expectFormat2() {
	m.expect(`(?s)"input":"my parrot is called Zanzibar".*Tokyo, Japan.*"corrected":true.*"turn":4,`, "sessions", "show", "--json")
	m.expect(`turn 1 .*Zanzibar`, "sessions", "search", "parrots")
	m.expect(`I like tea`, "memory")
	m.expect(`"input":"what time is it in Oslo\?","agent":"general"`, "learned", "export")
	m.expect(`(?s)<facts>\n- I like tea.*<summary>`, "ask", "-c", "-a", "general", "system")
}

// expectFormat3 also checks a stored request, a token, and another user's paused turn with an artifact.
func (m machine) expectFormat3() {
	m.expect(`(?s)user · turn 1\n│ my parrot is called Zanzibar.*user · message`, "inspect", "--prompt")
	m.expectFormat2()
	m.expect(`second +operator`, "tokens", "list")
	m.expect(`"text":"the plan"`, "artifacts", "--user", "second", "--json")
	m, _ = m.withBank("")
	holds(m.t, m.chat([]string{"/approve"}, "--user", "second", "-c"), "asks to run bank__pay", `"paid"`)
}

func TestFormat2Opens(t *testing.T) { newMachine(t).withCopyOf("2.db").expectFormat2() }
func TestFormat3Opens(t *testing.T) { newMachine(t).withCopyOf("3.db").expectFormat3() }

func TestFormat3OpensOnPostgreSQL(t *testing.T) {
	url := need.Postgres(t).URL
	db := must(sql.Open("pgx", url))
	must(db.ExecContext(t.Context(), string(must(os.ReadFile("testdata/formats/3.sql")))))
	must(0, db.Close())
	newMachine(t, "USHER_STORE="+url).expectFormat3()
}
