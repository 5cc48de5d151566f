package importer

import (
	"fmt"
	"strings"
	"testing"
)

// outline writes conversations on one line each.
func outline(f File) string {
	var lines []string
	for _, c := range f.Conversations {
		line := c.Title
		for _, e := range c.Turns {
			line += fmt.Sprintf("[%s|%s]", e.Input, e.Text())
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestEachFormOfMessages(t *testing.T) {
	messages := []string{
		`{"role": "system", "content": "Be brief."}`,
		`{"role": "user", "content": [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": "x"}}]}`,
		`{"role": "assistant", "content": null, "tool_calls": [{"id": "1"}]}`,
		`{"role": "tool", "content": "a cat", "tool_call_id": "1"}`,
		`{"type": "function_call", "name": "look"}`,
		`{"Role": "Assistant", "Content": "A cat."}`,
	}
	list := "[\n" + strings.Join(messages, ",\n") + "\n]"
	const one = "[What is this?\n[an attachment]|A cat.]"
	for content, want := range map[string]string{
		strings.Join(messages, "\n\n"): one,
		list:                           one,
		`{"model": "m", "messages": ` + list + `}`:                               one,
		strings.Repeat(`{"messages": `+list+"}\n", 2):                            one + "\n" + one,
		`{"role": "user", "text": "a"}` + "\n" + `{"role": "user", "text": "b"}`: "[a|][b|]",
	} {
		if got, err := Read("f", content); err != nil || outline(got) != want {
			t.Errorf("%s\n got %q, %v", content, outline(got), err)
		}
	}
}

func TestChatGPTsExportGivesTheBranchThatWasLastSeen(t *testing.T) {
	node := func(id, parent, role, recipient, said string) string {
		return fmt.Sprintf(`%q: {"parent": %q, "message": {"author": {"role": %q}, "recipient": %q, "create_time": 1700000000.25, "content": {"content_type": "text", "parts": [%q]}}}`,
			id, parent, role, recipient, said)
	}
	nodes := strings.Join([]string{
		`"root": {"message": null, "parent": null}`, node("s", "root", "system", "all", ""), node("u", "s", "user", "all", "Capital of Peru?"),
		node("old", "u", "assistant", "all", "Cusco."), node("call", "u", "assistant", "web", "search(Peru)"), node("result", "call", "tool", "all", "…"),
		node("new", "result", "assistant", "all", "Lima.\ue200cite\ue202turn0\ue201"),
	}, ",")
	got, err := Read("f", `[{"title": "Peru", "current_node": "new", "mapping": {`+nodes+`}}, {"title": "Empty", "mapping": {}}]`)
	if err != nil || outline(got) != "Peru[Capital of Peru?|Lima.]" || got.Conversations[0].Turns[0].Time.UnixMilli() != 1700000000250 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for content, want := range map[string]string{
		"\n" + `{"role": "user", "text": "a"}` + "\n\n{oops":                  "f:4: want JSON",
		`[{"role": "user", "content": "a"}, {"role": "bot", "content": "b"}]`: `f:1: message 2: role is "bot"`,
		`{"role": "user", "txt": "a"}`:                                        `did you mean "text"`,
		`[]`:                                                                  "f has no messages",
	} {
		if _, err := Read("f", content); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", content, err, want)
		}
	}
}
