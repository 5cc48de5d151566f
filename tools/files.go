package tools

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/firebase/genkit/go/ai"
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
	// Shared has every user write in Root itself. Otherwise only the local user does, and each other has a folder of their own, laid over it.
	Shared bool
	// Expose names private files, such as .env, that agents may use after all. A name may be a pattern.
	Expose []string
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
	mu := new(sync.Mutex)
	return append(all, changing[wholeFile](f, mu, "write_file", "Creates a text file, or replaces all of one."),
		changing[fileEdit](f, mu, "edit_file", "Replaces one passage of a text file."))
}

type place struct {
	Path string `json:"path,omitempty" jsonschema_description:"A folder. Default the top one"`
}

func listFiles(f folder, in place) (string, error) {
	dir := f.local(in.Path)
	entries, private, err := f.entries(dir)
	if len(entries)+private == 0 {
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
	if private > 0 {
		lines = append(lines, fmt.Sprintf("[and %d private]", private))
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
