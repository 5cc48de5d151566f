package main

import (
	"testing"
	"time"
)

func TestBothHoldTheConversationAndUsherCostsLess(t *testing.T) {
	conversation, err := readConversation("conversation.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	atOnce := func(time.Duration) {}
	usher, err := play(t.Context(), startUsher, conversation, atOnce)
	if err != nil {
		t.Fatal(err)
	}
	eino, err := play(t.Context(), startEino, conversation, atOnce)
	if err != nil {
		t.Fatal(err)
	}
	// eino needs a transfer and an answer for each turn, and a reading of the clock for some.
	calls := 0
	for _, turn := range conversation {
		calls += 2
		if turn.Agent == "time" {
			calls++
		}
	}
	if eino.calls != calls || eino.misrouted != 0 {
		t.Errorf("eino should make %d calls and misroute nothing: %+v", calls, eino)
	}
	if usher.calls >= eino.calls || usher.tokens >= eino.tokens {
		t.Errorf("usher %+v, eino %+v", usher, eino)
	}
}
