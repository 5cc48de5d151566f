//go:build unix

package tools_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/usher/usher/tools"
)

func put(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o750)); err != nil {
		t.Fatal(err)
	}
}

func TestNoPathOrLinkLeavesTheRoot(t *testing.T) {
	dir := t.TempDir()
	root := filepath.Join(dir, "root")
	outside := filepath.Join(dir, "root-beside")
	put(t, filepath.Join(outside, "secret.txt"), "SECRET")
	put(t, filepath.Join(root, "sub", "a.txt"), "inside")
	for link, target := range map[string]string{"file": "../root-beside/secret.txt", "dir": "../root-beside", "abs": outside, "dangling": "../root-beside/new.txt", "sub/up": "../.."} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	all := tools.Files{Root: root, Write: true}.Tools()
	for _, path := range []string{
		"../root-beside/secret.txt", outside + "/secret.txt", root + "/../root-beside/secret.txt", "sub/../../root-beside/secret.txt", "file", "dir", "dir/secret.txt",
		"abs/secret.txt", "dangling", "dir/new/new.txt", "sub/up/root-beside/secret.txt", "..",
	} {
		for tool, more := range map[string]string{
			"read_file": "", "list_files": "", "search_files": `, "text": "sec"`, "write_file": `, "content": "x"`, "edit_file": `, "old": "SEC", "new": "x"`,
		} {
			arguments := fmt.Sprintf(`{"path": %q%s}`, path, more)
			diff, _ := tools.Preview(t.Context(), must(tools.Find(all, tool)), parsed(arguments))
			if got := use(t.Context(), all, tool, arguments); !strings.HasPrefix(got, "Error: ") || strings.Contains(got+diff, "SECRET") {
				t.Errorf("%s of %s: %s", tool, path, got+diff)
			}
		}
	}
	holds(t, use(t.Context(), all, "search_files", `{"text": "secret"}`), "No line")
	holds(t, use(t.Context(), all, "read_file", fmt.Sprintf(`{"path": "%s/sub/a.txt"}`, root)), "inside")
	if left := must(os.ReadDir(outside)); len(left) != 1 || string(must(os.ReadFile(filepath.Join(outside, "secret.txt")))) != "SECRET" {
		t.Errorf("outside the root: %v", left)
	}
}

func TestAnEditKeepsHowAFileIsSaved(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "a.txt")
	all := tools.Files{Root: root, Write: true}.Tools()
	put(t, path, "\uFEFFone\r\ntwo\r\naaa\r\n")
	edit := `{"path": "a.txt", "old": "one\ntwo", "new": "one\n2"}`
	holds(t, must(tools.Preview(t.Context(), must(tools.Find(all, "edit_file")), parsed(edit))), "-two", "+2")
	holds(t, use(t.Context(), all, "edit_file", edit), "Wrote a.txt")
	if got := string(must(os.ReadFile(path))); got != "\uFEFFone\r\n2\r\naaa\r\n" || must(os.Stat(path)).Mode()&0o100 == 0 {
		t.Errorf("the file is %q, %v", got, must(os.Stat(path)).Mode())
	}
	put(t, filepath.Join(root, "wide.txt"), "\xff\xfeh\x00i\x00")
	put(t, filepath.Join(root, "long.txt"), strings.Repeat("0123456789\n", 5000))
	if err := syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"edit_file", `{"path": "a.txt", "old": "aa", "new": "b"}`, "more than once"}, {"edit_file", `{"path": "a.txt", "old": "z", "new": "b"}`, "not in the file"},
		{"edit_file", `{"path": "wide.txt", "old": "h", "new": "b"}`, "would garble"}, {"read_file", `{"path": "wide.txt"}`, "hi"},
		{"read_file", `{"path": "pipe"}`, "not a file"}, {"read_file", `{"path": "none"}`, "list_files shows them"},
		{"read_file", `{"path": "long.txt"}`, "Read on with line: 2235"}, {"write_file", `{"path": "new/b.txt", "content": "Two"}`, "Wrote"},
		{"search_files", `{"text": "TWO"}`, "new/b.txt:1: Two"}, {"list_files", `{}`, "new/\npipe"},
	} {
		holds(t, use(t.Context(), all, c[0], c[1]), c[2])
	}
	holds(t, use(t.Context(), tools.Files{Root: root}.Tools(), "write_file", `{}`), "there is no tool")
}

func TestATeamsOwnFilesCannotBeWritten(t *testing.T) {
	root := t.TempDir()
	put(t, filepath.Join(root, "team", "supervisor.prompt"), "")
	put(t, filepath.Join(root, "team", "work", "a.txt"), "")
	if err := os.Symlink("team", filepath.Join(root, "alias")); err != nil {
		t.Fatal(err)
	}
	files := tools.Files{Root: root, Write: true, Guarded: filepath.Join(root, "team")}
	for _, path := range []string{"team/supervisor.prompt", "team/new/x.prompt", "alias/general.prompt"} {
		holds(t, use(t.Context(), files.Tools(), "write_file", fmt.Sprintf(`{"path": %q, "content": "x"}`, path)), "the team's own files")
	}
	files.Root = filepath.Join(root, "team", "work")
	holds(t, use(t.Context(), files.Tools(), "write_file", `{"path": "a.txt", "content": "x"}`), "Wrote")
}
