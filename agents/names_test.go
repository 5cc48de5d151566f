package agents

import (
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEveryNameHasAToolNameOfItsOwn(t *testing.T) {
	accepted := regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`)
	seen := map[string]string{}
	for _, name := range []string{"cafe", "café", "cafè", "账单", "退款", "счета", "हिंदी", strings.Repeat("é", 60), strings.Repeat("é", 59) + "è", strings.Repeat("a", 60)} {
		tool := ToolName(name)
		if CheckName(name) != nil || !accepted.MatchString(tool) || seen[tool] != "" {
			t.Errorf("%s is %s, as is %q: %v", name, tool, seen[tool], CheckName(name))
		}
		seen[tool] = name
	}
	if ToolName("cafe") != "ask_cafe" {
		t.Errorf("a plain name became %s", ToolName("cafe"))
	}
}

func TestNamesAndAliases(t *testing.T) {
	file := func(front string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("---\ndescription: Some.\n" + front + "\n---\n")}
	}
	team, err := LoadFS(fstest.MapFS{"Cafe\u0301.prompt": file("aliases: [Bar]"), "general.prompt": file("")}, "team")
	if err != nil {
		t.Fatal(err)
	}
	for _, typed := range []string{"café", "CAFE\u0301", "cafe", "bar"} {
		if path, err := team.Path(typed); path != "café" {
			t.Errorf("%q is %q: %v", typed, path, err)
		}
	}
	if names := team.Only([]string{"bar"}).Names(); len(names) != 1 || names[0] != "café" {
		t.Errorf("a token for the old name reaches %v", names)
	}
	_, err = LoadFS(fstest.MapFS{"a.prompt": file("aliases: [general]"), "general.prompt": file("")}, "team")
	if err == nil || !strings.Contains(err.Error(), `"general" stands for both`) {
		t.Errorf("an alias that is another's name: %v", err)
	}
}
