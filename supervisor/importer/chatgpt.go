package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// citation is a mark, between private characters, that ChatGPT's page draws as a link.
var citation = lazy.Regexp(`\x{e200}(file)?cite[^\x{e201}]*\x{e201}`)

// chatGPT reads the branch of a conversation that its user last saw. An edited message or a regenerated answer starts another.
func (r *reader) chatGPT(fields map[string]gjson.Result) error {
	nodes := fields["mapping"].Map()
	var branch []gjson.Result
	for id := lastNode(fields); nodes[id].Exists(); {
		node := nodes[id]
		delete(nodes, id) // so that a damaged file cannot lead in a circle
		branch = append(branch, node.Get("message"))
		id = node.Get("parent").Str
	}
	c := Conversation{Title: fields["title"].Str}
	for _, message := range slices.Backward(branch) {
		role := strings.ToLower(strings.TrimSpace(message.Get("author.role").Str))
		said := citation().ReplaceAllString(r.textOf(message.Get("content.parts")), "")
		toUser := cmp.Or(message.Get("recipient").Str, "all") == "all" && !message.Get("metadata.is_visually_hidden_from_conversation").Bool()
		switch {
		case text.Blank(said):
		case !toUser || isNotSpoken(role):
			r.PassedOver++
		default:
			if err := add(&c, agents.Message{Role: role, Text: said, Time: stampOf(message.Get("create_time"))}); err != nil {
				return fmt.Errorf("%q: %w", text.Line(c.Title, 60), err)
			}
		}
	}
	r.keep(c)
	return nil
}

// lastNode returns the ID of the current node, or in a file that names none, that of the latest message.
func lastNode(fields map[string]gjson.Result) (id string) {
	if current := fields["current_node"].Str; fields["mapping"].Map()[current].Exists() {
		return current
	}
	latest := -1.0
	fields["mapping"].ForEach(func(key, node gjson.Result) bool {
		if created := node.Get("message.create_time").Num; created >= latest && len(node.Get("children").Array()) == 0 {
			id = key.Str
			latest = created
		}
		return true
	})
	return id
}
