package server

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/ushertest"
)

func photoURL() string {
	var data bytes.Buffer
	must(0, png.Encode(&data, image.NewGray(image.Rect(0, 0, 8, 8))))
	return dataurl.Encode("image/png", data.Bytes())
}

func (s *site) lastRequest() ushertest.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[len(s.requests)-1]
}

func TestBothProtocolsTakeFilesAndGiveSources(t *testing.T) {
	s := newSite(t)
	user := s.token("user", false)
	lease := dataurl.Encode("text/markdown", []byte("Cats are allowed."))
	const sources = `"sources":[{"file":"lease.md"}]`
	genkitTurn := fmt.Sprintf(`{"data": {"message": {"role": "user", "metadata": {"agent": "general"}, "content": [
		{"text": "cats?"}, {"media": {"url": %q}}, {"media": {"url": %q}, "metadata": {"name": "lease.md"}}]}}}`, photoURL(), lease)
	withFiles := fmt.Sprintf(`{"role": "user", "content": [{"type": "text", "text": "cats?"},
		{"type": "image_url", "image_url": {"url": %q}}, {"type": "file", "file": {"filename": "lease.md", "file_data": %q}}]}`, photoURL(), lease)
	for _, c := range []struct{ target, body, want string }{
		{"POST /agents/supervisor", genkitTurn, sources},
		{"POST /agents/supervisor?stream=true", genkitTurn, `"kind":"sources"`},
		{chatPath, `{"model": "general", "messages": [` + withFiles + `]}`, sources},
		{chatPath, `{"model": "general", "stream": true, "messages": [` + withFiles + `]}`, sources},
		{chatPath, `{"model": "general", "messages": [` + withFiles + `, {"role": "assistant", "content": "Yes."}, {"role": "user", "content": "and dogs?"}]}`, sources},
	} {
		s.do(c.target, c.body, user).is(200, c.want)
		seen := s.lastRequest()
		equal(t, "what the model saw", fmt.Sprint(len(seen.Images()), strings.Contains(seen.Text(), "Cats are allowed.")), "1 true")
	}

	// The files of a client's own history are no more stored than its text.
	latest := must(s.store.Sessions(t.Context(), store.Whose{Everyone: true}, 1))[0]
	whole := must(s.store.Export(t.Context(), latest))
	if kept := jsonvalue.String(whole.Texts); strings.Contains(kept, "Cats are") || strings.Contains(kept, "base64") {
		t.Errorf("the store has %s", kept)
	}
}

func TestNoAddressThatAClientGivesIsFetched(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer elsewhere.Close()
	s := newSite(t, unstored)
	s.do(chatPath, fmt.Sprintf(`{"model": "general", "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": %q}]}]}`, elsewhere.URL)).is(400, "fetches no address")
	s.do("POST /agents/supervisor", fmt.Sprintf(`{"data": {"message": {"role": "user", "content": [{"media": {"url": %q}}]}}}`, elsewhere.URL)).is(400, "fetches no address")

	// Nor does a state that the client has written pass one on to the provider.
	state := fmt.Sprintf(`{"state": {"custom": {"attachments": [{"name": "a", "format": "image", "turn": 1, "blob": %q}]},
		"artifacts": [{"name": "attachment:a", "parts": [{"text": %q}]}]}}`, new(turn.Blobs).Put(elsewhere.URL), elsewhere.URL)
	s.do("POST /agents/supervisor", `{"data": {"message": {"role": "user", "metadata": {"agent": "general"}, "content": [{"text": "look"}]}}, "init": `+state+`}`).is(200, "it is no image")
	equal(t, "requests", len(s.requests), 0)
}

func TestThePageAttachesFiles(t *testing.T) {
	b := openTab(t)
	s := newSite(t)
	b.run(chromedp.Navigate(s.url + "/"))
	b.shows("One of these will answer")
	give := func(how, name, content string) {
		b.until(fmt.Sprintf(`(() => {
			const transfer = new DataTransfer();
			transfer.items.add(new File([%s], %q));
			%s;
			return true;
		})()`, content, name, how))
	}
	const choose = `files.files = transfer.files; files.dispatchEvent(new Event('change'))`
	give(choose, "large.txt", "new Uint8Array(21 * 2 ** 20)")
	b.shows("over the limit of 20 MiB")
	give(choose, "<b>chosen.md", `'Cats are allowed.'`)
	give(`message.dispatchEvent(new DragEvent('drop', {dataTransfer: transfer, bubbles: true}))`, "dropped.txt", `'Dogs are not.'`)
	give(`message.dispatchEvent(new ClipboardEvent('paste', {clipboardData: transfer, bubbles: true}))`, "pasted.bin", "new Uint8Array(4)")
	b.shows("pasted.bin ×")

	b.keys(".composer select", "g")
	b.keys("#message", "pets?\r")
	b.shows("pasted.bin cannot be attached")
	b.keys("#attachments button", kb.Enter) // the message and its files are still there, and the last is now removed
	b.keys("#message", "\r")
	b.shows("Wrong agent?")
	b.shows("Attached: <b>chosen.md, dropped.txt")
	b.shows("Sources: dropped.txt; <b>chosen.md")
}
