// Peer plays one conversation to usher and to eino, on the same scripted model, and prints what a turn costs each.
// It is a module of its own, so that usher does not depend on eino. From usher's folder, run
//
//	go -C bench/peer run .
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"text/tabwriter"
	"time"
)

// A supervisor holds one conversation.
type supervisor interface {
	// send takes a turn, and returns who answered and how long the first token took.
	send(ctx context.Context, message string) (agent string, firstToken time.Duration, err error)
	close()
}

// A starter starts a supervisor on the model at an address.
type starter func(ctx context.Context, modelURL string) (supervisor, error)

// result has the totals of a conversation.
type result struct {
	usage
	turns, misrouted int
	firstToken       time.Duration
}

func main() {
	path := flag.String("conversation", "conversation.jsonl", "a line for each turn, with its input and its agent")
	flag.Parse()
	if err := compare(context.Background(), *path); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, path string) error {
	conversation, err := readConversation(path)
	if err != nil {
		return err
	}
	usher, err := play(ctx, startUsher, conversation, time.Sleep)
	if err != nil {
		return fmt.Errorf("usher: %w", err)
	}
	eino, err := play(ctx, startEino, conversation, time.Sleep)
	if err != nil {
		return fmt.Errorf("eino: %w", err)
	}
	return report(os.Stdout, usher, eino)
}

// play holds the conversation on a model of its own, which passes its time in wait.
func play(ctx context.Context, start starter, conversation []turn, wait func(time.Duration)) (result, error) {
	m := &model{wait: wait}
	server := httptest.NewServer(m)
	defer server.Close()
	s, err := start(ctx, server.URL+"/v1")
	if err != nil {
		return result{}, err
	}
	defer s.close()
	r := result{turns: len(conversation)}
	for i, t := range conversation {
		m.expect(t)
		agent, firstToken, err := s.send(ctx, t.Input)
		if err != nil {
			return result{}, fmt.Errorf("turn %d: %w", i+1, err)
		}
		r.firstToken += firstToken
		if agent != t.Agent {
			r.misrouted++
		}
	}
	r.usage = m.used()
	return r, nil
}

func report(w io.Writer, usher, eino result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PER TURN\tUSHER\tEINO\tRATIO")
	row := func(name string, ours, theirs int) {
		turns := float64(usher.turns)
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f\n", name, float64(ours)/turns, float64(theirs)/turns, float64(ours)/float64(theirs))
	}
	row("model calls", usher.calls, eino.calls)
	row("prompt tokens", usher.tokens, eino.tokens)
	row("of those, uncached", usher.uncached, eino.uncached)
	row("ms to the first token", int(usher.firstToken.Milliseconds()), int(eino.firstToken.Milliseconds()))
	fmt.Fprintf(table, "misrouted, of %d\t%d\t%d\t\n", usher.turns, usher.misrouted, eino.misrouted)
	return table.Flush()
}
