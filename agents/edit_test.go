package agents

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSavingChangesKeepsAllElse(t *testing.T) {
	dir := t.TempDir()
	files := map[string][2]string{
		"A.prompt": {
			"---\r\n# before\r\nDescription: >\r\n  two\r\n\r\n  lines\r\n\r\n# after\r\nhistory: 5\r\n---\r\nBody\r\n",
			"---\r\n# before\r\ndescription: 'new: {{text}}'\r\n\r\n# after\r\nhistory: 5\r\n---\r\nBody\r\n",
		},
		"general.prompt":    {"---\ndescription: 'old' # why\n---\n", "---\ndescription: 'new: {{text}}' # why\n---\n"},
		"supervisor.prompt": {"{{! mine }}\nOld.", "---\nthreshold: 0.7\n---\n{{! mine }}\nnew: \\{{text}}\n"},
		"examples.jsonl":    {`{"input": "x", "agent": "a"}`, `{"input": "x", "agent": "a"}` + "\n" + `{"input":"<y>","agent":"a"}` + "\n"},
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content[0]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	team, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	const text = "new: {{text}}"
	next := *team
	next.Agents = slices.Clone(team.Agents)
	next.Routing = text
	next.Threshold = 0.7
	next.Agents[0].Description = text
	next.Agents[1].Description = text
	next.Cases = append(slices.Clone(team.Cases), Case{Input: "<y>", Agents: Labels{"a"}})
	changes, err := team.Changes(&next)
	if err != nil || team.Save(changes) != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != content[1] {
			t.Errorf("%s\n got %q\nwant %q", name, got, content[1])
		}
	}
	if saved, err := Load(dir); err != nil || saved.Routing != text || saved.Agents[0].Description != text {
		t.Errorf("loaded again: %+v, %v", saved, err)
	}
}
