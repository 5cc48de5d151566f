package tools

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// usersDir is the folder in a root that holds each user's own files.
const usersDir = ".usher-users"

// folder is the files that one caller sees, for the length of a call: their own, over those of the root.
type folder struct {
	Files
	ctx  context.Context
	root *os.Root
	// ownDir is where the caller's changes go, or "" if they go to the root. own is nil until it exists.
	ownDir string
	own    *os.Root
}

func inRoot[In any](files Files, do func(folder, In) (string, error)) ai.ToolFunc[In, string] {
	return func(ctx *ai.ToolContext, in In) (string, error) {
		root, err := os.OpenRoot(files.Root)
		if err != nil {
			return "", errors.New("the folder for files does not exist; tell the user to set files: root: in supervisor.prompt")
		}
		defer root.Close()
		f := folder{Files: files, ctx: ctx, root: root, ownDir: files.ownDir(CallerOf(ctx))}
		if own, err := root.OpenRoot(f.ownDir); err == nil {
			defer own.Close()
			f.own = own
		}
		out, err := do(f, in)
		if e, ok := errors.AsType[*fs.PathError](err); ok { // which may tell where the root is
			err = fmt.Errorf("%w; a path is relative, such as notes/a.txt, and list_files shows them", e.Err)
		}
		return out, err
	}
}

var notInFolderName = lazy.Regexp(`[^a-z0-9_-]+`)

// ownDir names a caller's own folder. The hash tells apart names that a file system would not.
func (files Files) ownDir(c Caller) string {
	if files.Shared || c.Local() {
		return ""
	}
	readable := notInFolderName().ReplaceAllString(strings.ToLower(c.User), "_")
	return fmt.Sprintf("%s/%.40s-%.8x", usersDir, readable, sha256.Sum256([]byte(c.Owner())))
}

// local spells a path as the root takes it. One that leads out is left for the root to refuse.
func (f folder) local(name string) string {
	if inside, err := filepath.Rel(f.root.Name(), name); err == nil && filepath.IsAbs(name) && filepath.IsLocal(inside) {
		name = inside
	}
	return path.Clean(cmp.Or(filepath.ToSlash(name), "."))
}

// holder returns the root that has a file for the caller.
func (f folder) holder(name string) *os.Root {
	if f.own != nil {
		if _, err := f.own.Lstat(name); err == nil {
			return f.own
		}
	}
	return f.root
}

// resolved returns a path in the root with its links followed, as far as it exists.
func (f folder) resolved(name string) string {
	top, _ := filepath.EvalSymlinks(f.root.Name()) // it is open
	rest := ""
	for at := name; at != "." && at != "/"; at = path.Dir(at) {
		if target, err := filepath.EvalSymlinks(filepath.Join(top, at)); err == nil {
			inside, _ := filepath.Rel(top, target) // a path that leads out is the root's to refuse
			return path.Join(filepath.ToSlash(inside), rest)
		}
		rest = path.Join(path.Base(at), rest)
	}
	return name
}

// check refuses a private path, by whatever link it is reached.
func (f folder) check(name string) error {
	if f.private(name) || f.private(f.resolved(name)) {
		return privateError(name)
	}
	return nil
}

// errNotText is for a file that is binary, or in another encoding.
var errNotText = errors.New("is not UTF-8 text")

// read returns a file as it is saved, and as text.
func (f folder) read(name string) (saved []byte, content string, err error) {
	if err := f.check(name); err != nil {
		return nil, "", err
	}
	root := f.holder(name)
	info, err := root.Stat(name)
	switch {
	case err != nil:
		return nil, "", err
	case !info.Mode().IsRegular(): // reading a pipe would never end
		return nil, "", fmt.Errorf("%s is not a file", name)
	case info.Size() > mostFileBytes:
		return nil, "", fmt.Errorf("%s has %d bytes, and the limit is %d", name, info.Size(), mostFileBytes)
	}
	saved, err = root.ReadFile(name)
	if err != nil {
		return nil, "", err
	}
	content, err = text.Read(bytes.NewReader(saved))
	switch {
	case err != nil || strings.ContainsRune(content, 0):
		return nil, "", fmt.Errorf("%s %w", name, errNotText)
	case holdsPrivateKey(content) && !f.exposed(name):
		return nil, "", privateError(name)
	}
	return saved, content, nil
}

// entries lists a folder by name, and counts the private entries that it leaves out.
func (f folder) entries(dir string) (shown []fs.DirEntry, private int, err error) {
	if err := f.check(dir); err != nil {
		return nil, 0, err
	}
	if info, err := f.holder(dir).Stat(dir); err == nil && !info.IsDir() {
		return nil, 0, fmt.Errorf("%s is not a folder", dir)
	}
	all, err := fs.ReadDir(f.root.FS(), dir)
	if f.holder(dir) == f.own {
		var own []fs.DirEntry
		own, err = fs.ReadDir(f.own.FS(), dir)
		all = append(own, all...)
	}
	slices.SortStableFunc(all, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	resolved := f.resolved(dir)
	for _, e := range slices.CompactFunc(all, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() }) {
		switch {
		case e.Name() == usersDir:
		case f.private(path.Join(dir, e.Name())) || f.private(path.Join(resolved, e.Name())):
			private++
		default:
			shown = append(shown, e)
		}
	}
	return shown, private, err
}
