package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
)

const (
	mostFileBytes = 8 << 20
	mostListed    = 300
	mostFound     = 100
	// A page is about what a model is shown of one result.
	pageBytes = 24 << 10
)

// Files is one folder that agents may work in. No path and no link leads out of it.
type Files struct {
	Root string
	// Write adds write_file and edit_file.
	Write bool
	// Guarded is a folder, perhaps below Root, in which nothing may be written.
	Guarded string
}

// Tools returns list_files, read_file and search_files, and any that write.
func (f Files) Tools() []ai.Tool {
	all := []ai.Tool{
		ReadOnly(ai.NewTool("list_files", "Lists a folder's files.", inRoot(f, listFiles))),
		ReadOnly(ai.NewTool("read_file", "Reads a text file.", inRoot(f, readFile))),
		ReadOnly(ai.NewTool("search_files", "Finds the lines that hold a text, in any letter case, in all files.", inRoot(f, searchFiles))),
	}
	if !f.Write {
		return all
	}
	return append(all, changing[wholeFile](f, "write_file", "Creates a text file, or replaces all of one."),
		changing[fileEdit](f, "edit_file", "Replaces one passage of a text file."))
}

// folder is the root, for the length of a call.
type folder struct {
	*os.Root
	ctx context.Context
}

func inRoot[In any](f Files, do func(folder, In) (string, error)) ai.ToolFunc[In, string] {
	return func(ctx *ai.ToolContext, in In) (string, error) {
		root, err := os.OpenRoot(f.Root)
		if err != nil {
			return "", errors.New("the folder for files does not exist; tell the user to set files: root: in supervisor.prompt")
		}
		defer root.Close()
		out, err := do(folder{root, ctx}, in)
		if e, ok := errors.AsType[*fs.PathError](err); ok { // which may tell where the root is
			err = fmt.Errorf("%w; a path is relative, such as notes/a.txt, and list_files shows them", e.Err)
		}
		return out, err
	}
}

// local spells a path as the root takes it. One that leads out is left for the root to refuse.
func (f folder) local(name string) string {
	if inside, err := filepath.Rel(f.Name(), name); err == nil && filepath.IsAbs(name) && filepath.IsLocal(inside) {
		name = inside
	}
	return path.Clean(cmp.Or(filepath.ToSlash(name), "."))
}

// read returns a file as it is saved, and as text.
func (f folder) read(name string) (saved []byte, content string, err error) {
	info, err := f.Stat(name)
	switch {
	case err != nil:
		return nil, "", err
	case !info.Mode().IsRegular(): // reading a pipe would never end
		return nil, "", fmt.Errorf("%s is not a file", name)
	case info.Size() > mostFileBytes:
		return nil, "", fmt.Errorf("%s has %d bytes, and the limit is %d", name, info.Size(), mostFileBytes)
	}
	saved, err = f.ReadFile(name)
	if err != nil {
		return nil, "", err
	}
	content, err = text.Read(bytes.NewReader(saved))
	if err != nil || strings.ContainsRune(content, 0) {
		return nil, "", fmt.Errorf("%s is not UTF-8 text", name)
	}
	return saved, content, nil
}

type place struct {
	Path string `json:"path,omitempty" jsonschema_description:"A folder. Default the top one"`
}

func listFiles(f folder, in place) (string, error) {
	dir := f.local(in.Path)
	if info, err := f.Stat(dir); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	entries, err := fs.ReadDir(f.FS(), dir)
	if len(entries) == 0 {
		return "The folder is empty.", err
	}
	var lines []string
	for _, e := range entries[:min(len(entries), mostListed)] {
		name := path.Join(dir, e.Name())
		if e.IsDir() {
			name += "/"
		}
		lines = append(lines, name)
	}
	if len(entries) > mostListed {
		lines = append(lines, fmt.Sprintf("[and %d more]", len(entries)-mostListed))
	}
	return strings.Join(lines, "\n"), err
}

type filePage struct {
	Path string `json:"path" jsonschema_description:"Relative, with no leading slash"`
	Line int    `json:"line,omitempty" jsonschema_description:"The first line to read. Default 1"`
}

func readFile(f folder, in filePage) (string, error) {
	_, content, err := f.read(f.local(in.Path))
	if err != nil {
		return "", err
	}
	lines := slices.Collect(strings.Lines(content))
	first := max(in.Line, 1)
	if first > max(len(lines), 1) {
		return "", fmt.Errorf("the file has only %d lines", len(lines))
	}
	var page strings.Builder
	for i := first - 1; i < len(lines); i++ {
		if page.Len() > 0 && page.Len()+len(lines[i]) > pageBytes {
			return fmt.Sprintf("%s[Lines %d to %d of %d. Read on with line: %d]", &page, first, i, len(lines), i+1), nil
		}
		page.WriteString(lines[i])
	}
	return page.String(), nil
}

type fileQuery struct {
	Text string `json:"text"`
	place
}

func searchFiles(f folder, in fileQuery) (string, error) {
	wanted := strings.ToLower(in.Text)
	top := f.local(in.Path)
	if strings.TrimSpace(wanted) == "" {
		return "", errors.New("give the text to look for")
	}
	var found []string
	err := fs.WalkDir(f.FS(), top, func(name string, e fs.DirEntry, err error) error {
		switch {
		case f.ctx.Err() != nil || name == top && err != nil:
			return cmp.Or(f.ctx.Err(), err)
		case len(found) > mostFound:
			return fs.SkipAll
		case e.IsDir() && name != top && (e.Name() == ".git" || e.Name() == "node_modules"):
			return fs.SkipDir
		}
		_, content, _ := f.read(name) // what is no text holds none
		if !strings.Contains(strings.ToLower(content), wanted) {
			return nil
		}
		for n, line := range strings.Split(content, "\n") {
			if strings.Contains(strings.ToLower(line), wanted) {
				found = append(found, fmt.Sprintf("%s:%d: %s", name, n+1, text.Line(line, 200)))
			}
		}
		return nil
	})
	if len(found) > mostFound {
		found = append(found[:mostFound], "[There are more. Narrow the text or the path.]")
	}
	return cmp.Or(strings.Join(found, "\n"), "No line holds that text."), err
}
