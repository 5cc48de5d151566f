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

// expectFormat4 also checks a third user's titled session with an attachment, and their token with a limit.
func (m machine) expectFormat4() {
	m.expect(`The lease`, "sessions", "list", "--user", "third")
	m.expect(`"turns_per_minute":5`, "tokens", "list", "--json")
	m.expect(`Cats are allowed`, "ask", "--user", "third", "-c", "-a", "general", "cats?")
	m.expectFormat3()
}

// expectFormat5 also checks a fourth user's session that a person has, with a notification that was never delivered.
func (m machine) expectFormat5() {
	m.expect(`"user":"fourth".*"status":"handed_off".*"undelivered":1`, "reply", "--json")
	m.expect(`^We are looking into it`, "ask", "--user", "fourth", "-c", "--team", "builtin", "any news?")
	m.expectFormat4()
}

func TestFormat2Opens(t *testing.T) { newMachine(t).withCopyOf("2.db").expectFormat2() }
func TestFormat3Opens(t *testing.T) { newMachine(t).withCopyOf("3.db").expectFormat3() }
func TestFormat4Opens(t *testing.T) { newMachine(t).withCopyOf("4.db").expectFormat4() }
func TestFormat5Opens(t *testing.T) { newMachine(t).withCopyOf("5.db").expectFormat5() }

func TestFormat3OpensOnPostgreSQL(t *testing.T) { onPostgres(t, "3.sql").expectFormat3() }
func TestFormat4OpensOnPostgreSQL(t *testing.T) { onPostgres(t, "4.sql").expectFormat4() }
func TestFormat5OpensOnPostgreSQL(t *testing.T) { onPostgres(t, "5.sql").expectFormat5() }

// onPostgres returns a machine whose store has a fixture, and then what more statements do.
func onPostgres(t *testing.T, fixture string, more ...string) machine {
	url := need.Postgres(t).URL
	execute(t, "pgx", url, string(must(os.ReadFile(filepath.Join("testdata", "formats", fixture)))))
	execute(t, "pgx", url, more...)
	return newMachine(t, "USHER_STORE="+url)
}

func execute(t *testing.T, driver, address string, statements ...string) {
	db := must(sql.Open(driver, address))
	defer db.Close()
	for _, statement := range statements {
		must(db.ExecContext(t.Context(), statement))
	}
}

func TestOldTurnsWithAClientsHistoryAreKeptFromTheirToken(t *testing.T) {
	// This is how format 3 recorded a request that had a client's own history.
	const request = `INSERT INTO blobs (session, hash, text)
		SELECT key, 'h', '{"setup":"s","parts":[{"mark":"client''s history","role":"user"}]}' FROM sessions WHERE owner = 'second'`
	check := func(m machine) {
		m.expect(`\A\z`, "sessions", "list", "--json", "--user", "second")
		m.expect(`"user":"second".*"shared":true`, "sessions", "list", "--json")
		m.expectFormat2()
	}
	t.Run("sqlite", func(t *testing.T) {
		m := newMachine(t).withCopyOf("3.db")
		execute(t, "sqlite", filepath.Join(m.home, "usher.db"), request)
		check(m)
	})
	t.Run("postgres", func(t *testing.T) { check(onPostgres(t, "3.sql", request)) })
}
