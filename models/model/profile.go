package model

// Models below these numbers of parameters are treated with more care.
const (
	smallBelow = 6_000_000_000
	tinyBelow  = 2_500_000_000
)

// Profile is what usher needs to know of a model to use it well. It follows from
// the size and capabilities that the model's server reports, and never from its name.
type Profile struct {
	// Parameters is the model's size, or 0 if the server does not tell it. Such a model is taken to be large.
	Parameters int64
	// Window is the size of its context, if that is known without asking.
	Window int
	// Serial servers take one request at a time.
	Serial bool
	// Hosted models are on their provider's own servers.
	Hosted bool
	// Schemas is set if the server can hold a reply to a JSON schema.
	Schemas bool
	// TextOnly is set if the server says that the model cannot see images. Others show that by refusing one.
	TextOnly bool
	// Price is nil if it is unknown. PriceIsUsers is set if the user has stated it, and so it counts before what a server says it has charged.
	Price        *Price
	PriceIsUsers bool
}

// Small reports whether the model invents what it should look up, garbles the
// results that it retells, and echoes its instructions. Its requests are kept simple.
func (p Profile) Small() bool { return 0 < p.Parameters && p.Parameters < smallBelow }

// Tiny reports whether the model also overlooks earlier messages, and instructions that follow the message.
func (p Profile) Tiny() bool { return 0 < p.Parameters && p.Parameters < tinyBelow }

// ForcesCalls reports whether a call that must be made is forced, by worked examples and a schema for the reply.
func (p Profile) ForcesCalls() bool { return p.Small() && p.Schemas }

// Routes reports whether the model judges better than the local router's best
// guess, and so may overrule and teach it. docs/performance.md has the measurement.
func (p Profile) Routes() bool { return !p.Small() }

// HandsBack reports whether the model can tell that a message is not for its agent.
func (p Profile) HandsBack() bool { return !p.Tiny() }
