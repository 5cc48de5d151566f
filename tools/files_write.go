package tools

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
)

// A change says what becomes of one file.
type change interface {
	file() string
	// apply returns the new bytes, given the old ones, which are nil if there is no file.
	apply(old []byte) ([]byte, error)
}

type wholeFile struct {
	Path    string `json:"path" jsonschema_description:"Relative, with no leading slash"`
	Content string `json:"content"`
}

func (w wholeFile) file() string { return w.Path }

func (w wholeFile) apply(old []byte) ([]byte, error) { //nolint:unparam // other changes can fail
	const mark = "\uFEFF"
	if bytes.HasPrefix(old, []byte(mark)) { // a model never sees it, and the file's readers may need it
		w.Content = mark + strings.TrimPrefix(w.Content, mark)
	}
	if bytes.Contains(old, []byte("\r\n")) {
		w.Content = withCRLF(w.Content)
	}
	return []byte(w.Content), nil
}

func withCRLF(s string) string { return strings.ReplaceAll(text.Newlines(s), "\n", "\r\n") }

type fileEdit struct {
	Path string `json:"path" jsonschema_description:"Relative, with no leading slash"`
	Old  string `json:"old" jsonschema_description:"The exact passage, which must occur once"`
	New  string `json:"new"`
}

func (e fileEdit) file() string { return e.Path }

func (e fileEdit) apply(old []byte) ([]byte, error) {
	if old == nil {
		return nil, fmt.Errorf("there is no file %s; list_files shows them", e.Path)
	}
	// A model reads every line end as \n.
	if crlf := bytes.Contains(old, []byte("\r\n")); crlf && bytes.Contains(old, []byte(withCRLF(e.Old))) {
		e.Old = withCRLF(e.Old)
		e.New = withCRLF(e.New)
	}
	switch first := bytes.Index(old, []byte(e.Old)); {
	case e.Old == e.New:
		return nil, errors.New("old and new are the same")
	case e.Old == "" || first < 0:
		return nil, errors.New("old is not in the file; read the file, and copy the passage exactly")
	case first != bytes.LastIndex(old, []byte(e.Old)):
		return nil, errors.New("old is in the file more than once; give more of the text around it")
	}
	return bytes.Replace(old, []byte(e.Old), []byte(e.New), 1), nil
}

// changing makes a tool that shows its change as a diff before it is approved.
// The lock is that of all such tools on a root, since two changes of one file at once would lose one.
func changing[C change](files Files, mu *sync.Mutex, name, description string) ai.Tool {
	run := inRoot(files, func(f folder, c C) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		_, next, err := files.plan(f, c)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("Wrote %s (%d bytes).", f.local(c.file()), len(next)), f.replace(f.local(c.file()), next)
	})
	diff := inRoot(files, func(f folder, c C) (string, error) {
		old, next, err := files.plan(f, c)
		return udiff.Unified("a/"+f.local(c.file()), "b/"+f.local(c.file()), string(old), string(next)), err
	})
	return previewed{ai.NewTool(name, description, run), func(ctx context.Context, input []byte) (string, error) {
		var c C
		if err := json.Unmarshal(input, &c); err != nil {
			return "", err
		}
		return diff(&ai.ToolContext{Context: ctx}, c)
	}}
}

func (files Files) plan(f folder, c change) (old, next []byte, err error) {
	name := f.local(c.file())
	old, _, err = f.read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	if !utf8.Valid(old) {
		return nil, nil, fmt.Errorf("%s is not saved as UTF-8, and a change would garble it", name)
	}
	info, err := f.holder(name).Stat(name)
	switch {
	case f.ownDir != "" && CallerOf(f.ctx).Shared:
		return nil, nil, errors.New("many people may be behind this user, so no file can be kept for it")
	case f.ownDir == "" && files.guards(f, name):
		return nil, nil, fmt.Errorf("%s is among the team's own files, which cannot be changed", name)
	case f.ownDir == "" && err == nil && info.Mode()&0o222 == 0:
		return nil, nil, fmt.Errorf("%s is read-only", name)
	}
	next, err = c.apply(old)
	return old, next, err
}

// guards reports whether a file lies in the guarded folder, by whatever links or spelling.
func (files Files) guards(f folder, name string) bool {
	guarded, err := os.Stat(files.Guarded)
	if err != nil {
		return false
	}
	root, _ := f.root.Stat(".") // it is open
	at, err := filepath.EvalSymlinks(filepath.Join(f.root.Name(), name))
	for ; err != nil && name != "."; at, err = filepath.EvalSymlinks(filepath.Join(f.root.Name(), name)) {
		name = path.Dir(name)
	}
	for ; at != filepath.Dir(at); at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && (os.SameFile(info, guarded) || os.SameFile(info, root)) {
			return os.SameFile(info, guarded)
		}
	}
	return false
}

// replace writes a file whole or not at all, in the caller's own folder if they have one.
func (f folder) replace(name string, content []byte) error {
	root := f.root
	if f.ownDir != "" {
		err := f.root.MkdirAll(f.ownDir, 0o700)
		if err == nil {
			root, err = f.root.OpenRoot(f.ownDir)
		}
		if err != nil {
			return err
		}
		defer root.Close()
	}
	old, _ := root.Lstat(name)                        // there may be none
	if old != nil && old.Mode()&fs.ModeSymlink != 0 { // a rename would replace the link
		if _, err := root.Stat(name); err != nil {
			return err
		}
		return root.WriteFile(name, content, 0)
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	draft := path.Join(path.Dir(name), ".usher-"+rand.Text())
	file, err := root.Create(draft)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(draft) }() // it is gone if all went well
	if err := text.WriteLike(file, content, old); err != nil {
		return err
	}
	return root.Rename(draft, name)
}
