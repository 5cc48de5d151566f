package turn

import "encoding/json"

// Ending is what has come of routing a message and having it answered. A commit makes the turn's [Record] of it.
type Ending struct {
	Status       Status
	FinishReason string
	Route        Route
	Answers      []Answer
	Steps        []*Step
	// Output is the answer as JSON, if it had a schema.
	Output json.RawMessage
	// Lesson is what the turn teaches the local router, if anything.
	Lesson *Lesson
	// HandedTo is the path of the agent whose person has the conversation.
	HandedTo string
	// Notification, if set, is what a person's webhook is to be told of the turn.
	Notification *Notification
	// Pause and Pending are set if the turn awaits approval.
	Pause   *Pause
	Pending []Pending
	// Summary is set if one was made during the turn, for a session that carries it in its state.
	Summary Summary
	// Err is why the turn failed or was cancelled.
	Err error
}
