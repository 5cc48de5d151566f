package turn

import (
	"github.com/usher/usher/tools"
)

// Lease is the right to take one turn in a session. It lasts until the commit or
// the release, or for a few seconds after this process dies; then whoever comes
// next stores the message as a failed turn.
type Lease struct {
	Session, Owner, Team string
	// Snapshot is the ID that the turn will have, and is pending until then.
	Snapshot string
	// After, if set, is the snapshot that the turn follows, in place of the head.
	After string
	// Message denies any pending calls. Without one, the turn goes on from the paused head.
	Message Exchange
	// Detached makes the pending snapshot the session's latest.
	Detached bool
	// Charge is refused with a [*QuotaError] if the owner has no room for it.
	Charge Charge
	// Abort is called if any process aborts the snapshot.
	Abort func()
}

// Start is where a leased turn begins.
type Start struct {
	// Head is the session's, for the commit.
	Head  string
	State tools.SessionState
	// Release is to be called after the turn, committed or not.
	Release func()
}
