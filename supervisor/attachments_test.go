package supervisor_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

func photo() turn.File {
	var data bytes.Buffer
	must(0, png.Encode(&data, image.NewGray(image.Rect(0, 0, 8, 8))))
	return turn.File{Name: "photo.png", Data: data.Bytes()}
}

// lease is a document of so many clauses, of which the one in the middle is about cats.
func lease(clauses int) turn.File {
	var text strings.Builder
	for n := range clauses {
		fmt.Fprintf(&text, "# Clause %d\n%s\n", n, strings.Repeat("The tenant pays on time. ", 10))
		if n == clauses/2 {
			text.WriteString("Cats are allowed, for a deposit of 300.\n")
		}
	}
	return turn.File{Name: "lease.md", Data: []byte(text.String())}
}

func (b *bench) attach(agent, text string, files ...turn.File) (*turn.Record, error) {
	return b.Send(b.tb.Context(), &b.session, supervisor.Message{Text: text, Agent: agent, Files: files}, nil)
}

func TestAnImageReachesAModelThatSees(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, supervisor.Config{Model: model, Team: teamOf("worker")}, echoOK)
		r := must(b.attach("", "", photo()))
		equal(t, "a message of files alone", r.Input, "[photo.png]")
		equal(t, "the image", bytes.Equal(b.request().Last().Images[0], photo().Data), true)
		sent := must(history.Rebuild(t.Context(), b.store, r, turn.Calls(r.Steps)[0]))
		equal(t, "the rebuilt request's image", bytes.Equal(RequestOf(sent.Messages).Images()[0], photo().Data), true)

		b = b.restart()
		seen := ""
		for _, message := range []string{"and its colour?", "a", "b", "c", "back to Photo.png"} {
			b.say(message)
			seen += fmt.Sprint(len(b.request().Images()))
		}
		equal(t, "images in later turns", seen, "11101")
	})
}

func TestAModelThatCannotSeeSaysSo(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, supervisor.Config{Model: model, Team: teamOf("worker")}, echoOK)
		b.server.NoImages = true
		r, err := b.attach("", "what is this?", photo())
		contains(t, fmt.Sprint(err, r.Fault), model+" cannot see images", "INVALID_ARGUMENT the model cannot see images")
		b.say("never mind")
		contains(t, b.request().Last().Text, "You cannot see images")
	})
}

func TestAToolsImageReachesAModelThatSees(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		for blind, want := range map[bool]int{false: 1, true: 0} {
			team := teamOf("worker")
			team.Agents[0].Tools = []ai.Tool{tools.ReadOnly(ai.NewMultipartTool("camera", "Looks.", func(*ai.ToolContext, word) (*ai.MultipartToolResponse, error) {
				return &ai.MultipartToolResponse{Output: "taken", Content: []*ai.Part{ai.NewMediaPart("image/png", dataurl.Encode("image/png", photo().Data))}}, nil
			}))}
			b := newBench(t, supervisor.Config{Model: model, Team: team}, inOrder(Use("camera", `{"word": "x"}`), Say("ok")))
			b.server.NoImages = blind
			b.say("look")
			equal(t, "images", len(b.request().Images()), want)
			contains(t, b.request().Text(), "taken\n[image 1]")
		}
	})
}

func TestADocumentIsStoredOnceAndLaterTurnsAskAboutIt(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: teamOf("worker")}, echoOK)
	r := must(b.attach("", "what is this?", lease(4)))
	contains(t, b.request().Last().Text, "[lease.md]", "# Clause 0", "# Clause 3")
	equal(t, "sources", fmt.Sprint(r.Sources), "[lease.md]")
	for range 4 {
		b.say("hello")
	}
	lacks(t, b.request().Last().Text, "Clause")
	r = b.say("are cats allowed?")
	contains(t, b.request().Last().Text, "deposit of 300")
	equal(t, "the rebuilt request", RequestOf(must(history.Rebuild(t.Context(), b.store, r, turn.Calls(r.Steps)[0])).Messages).Text(), b.request().Text())

	session := must(b.store.Find(t.Context(), store.Whose{}, b.session.ID))
	fork := must(b.store.Fork(t.Context(), session, 2))
	whole := must(b.store.Export(t.Context(), session))
	equal(t, "copies", strings.Count(jsonvalue.String(whole), "deposit of 300"), 1)
	must(0, b.store.Delete(t.Context(), session.ID))
	for _, id := range []string{fork, must(b.store.Restore(t.Context(), whole))} {
		b.session = supervisor.Session{ID: id}
		b.say("are cats allowed?")
		contains(t, b.request().Last().Text, "deposit of 300")
	}
}

func TestALongDocumentIsSearchedOrSummarizedInPieces(t *testing.T) {
	var read atomic.Int32
	b := newBench(t, supervisor.Config{ContextTokens: 3000}, func(r Request) Reply {
		read.Add(int32(strings.Count(r.Last().Text, "# Clause")))
		return Say("ok")
	})
	b.server.Window = 3000
	r := must(b.attach("general", "are cats allowed?", lease(300)))
	contains(t, b.request().Last().Text, "[lease.md › Clause 150]", "deposit of 300")
	equal(t, "calls", r.Usage.Calls, 1)

	for message, want := range map[string]int32{"summarize the document": 300, "sum it up in a few lines": 300, "summarize our conversation": 0} {
		read.Store(0)
		b.say("@summarizer " + message)
		equal(t, "clauses read for: "+message, read.Load(), want)
	}
	whole := must(b.store.Export(t.Context(), must(b.store.Find(t.Context(), store.Whose{}, b.session.ID))))
	equal(t, "copies", strings.Count(jsonvalue.String(whole), "deposit of 300"), 1)
}

func TestAttachmentsOutlastARetryAndAPause(t *testing.T) {
	team := teamOf("worker")
	team.Agents[0].Tools = []ai.Tool{ai.NewTool("pay", "Pays.", func(*ai.ToolContext, word) (string, error) { return "paid", nil })}
	b := newBench(t, supervisor.Config{Team: team}, inOrder(Reply{Status: 400, Text: "no"}, Use("pay", `{"word": "x"}`), Say("ok")))
	if _, err := b.attach("", "pay this", photo(), lease(2)); err == nil {
		t.Fatal("the turn did not fail")
	}
	equal(t, "status", must(b.Send(t.Context(), &b.session, supervisor.Message{Retry: true}, nil)).Status, turn.AwaitingApproval)
	b = b.restart()
	r := must(b.Send(t.Context(), &b.session, supervisor.Message{Verdicts: []turn.Verdict{{Decision: turn.Yes}}}, nil))
	equal(t, "attachments, images and sources", fmt.Sprint(len(r.Attachments), len(b.request().Images()), r.Sources), "2 1 [lease.md]")
}

func TestAttachmentsLastWithoutUshersStore(t *testing.T) {
	for name, kept := range map[string]aix.SessionStore[turn.State]{"client": nil, "genkit": localstore.NewInMemorySessionStore[turn.State]()} {
		var last Request
		g := newGenkit()
		Define(g, "test/model", func(r Request) Reply {
			last = r
			return Say("ok")
		})
		s := must(supervisor.New(g, supervisor.Config{Team: teamOf("worker"), Model: "test/model", Store: kept}))
		var session supervisor.Session
		must(s.Send(t.Context(), &session, supervisor.Message{Text: "read", Files: []turn.File{lease(2), photo()}}, nil))
		must(s.Send(t.Context(), &session, supervisor.Message{Text: "are cats allowed?"}, nil))
		contains(t, last.Last().Text, "deposit of 300")
		equal(t, name+"'s images", len(last.Images()), 1)
		s.Close()
	}
}

func TestFilesPastTheLimitsAreRefused(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: teamOf("worker")}, echoOK)
	for want, m := range map[string]supervisor.Message{
		"10 files at most": {Files: slices.Repeat([]turn.File{photo()}, 11)},
		"big.txt cannot be attached: it is over the limit of 20 MiB": {Files: []turn.File{{Name: "/home/me/big.txt", Data: make([]byte, turn.MaxFileBytes+1)}}},
		"expands to more than 8 MiB":                                 {Files: []turn.File{{Name: "long.txt", Data: bytes.Repeat([]byte("a "), 5<<20)}}},
		"song.mp3 cannot be attached: it is not text":                {Files: []turn.File{{Name: "song.mp3", Data: []byte("ID3\x03\x00")}}},
		"damaged image":            {Files: []turn.File{{Name: "cut.png", Data: photo().Data[:40]}}},
		"usher fetches no address": {Parts: []*ai.Part{ai.NewMediaPart("image/png", b.server.URL+"/a,b.png")}},
		"its data: URL is damaged": {Parts: []*ai.Part{ai.NewMediaPart("image/png", "data:image/png;base64,?")}},
	} {
		_, err := b.Send(t.Context(), &b.session, m, nil)
		contains(t, fmt.Sprint(errors.Is(err, turn.ErrRefused), err), "true", want)
	}
	equal(t, "requests, and the session", fmt.Sprint(len(b.server.Requests()), b.session.ID), "0")
}
