package turn

// Ending is what has come of routing a message and having it answered. A commit makes the turn's [Record] of it.
type Ending struct {
	Status       Status
	FinishReason string
	Route        Route
	Answers      []Answer
	Steps        []*Step
	// Lesson is what the turn teaches the local router, if anything.
	Lesson *Lesson
	// Pause and Pending are set if the turn awaits approval.
	Pause   *Pause
	Pending []Pending
	// Summary is set if one was made during the turn, for a session that carries it in its state.
	Summary Summary
	// Err is why the turn failed or was cancelled.
	Err error
}
