package tools

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/usher/usher/internal/text"
)

type fileQuery struct {
	Text string `json:"text"`
	place
}

// fileSearch is one call of search_files.
type fileSearch struct {
	folder
	wanted string
	found  []string
	// skipped says why each file or folder was not searched, and private counts those that are not named.
	skipped []string
	private int
}

func searchFiles(f folder, in fileQuery) (string, error) {
	s := &fileSearch{folder: f, wanted: strings.ToLower(in.Text)}
	if text.Blank(s.wanted) {
		return "", errors.New("give the text to look for")
	}
	top := f.local(in.Path)
	info, err := f.holder(top).Stat(top)
	if err := cmp.Or(f.check(top), err); err != nil {
		return "", err
	}
	s.search(top, info.IsDir())
	return s.report(), f.ctx.Err()
}

func (s *fileSearch) search(name string, isDir bool) {
	if s.ctx.Err() != nil || len(s.found) > mostFound {
		return
	}
	if !isDir {
		s.searchFile(name)
		return
	}
	entries, private, err := s.entries(name)
	s.private += private
	if err != nil {
		s.skip(name, err)
	}
	for _, e := range entries {
		inner := path.Join(name, e.Name())
		if e.IsDir() && e.Name() == "node_modules" {
			s.skipped = append(s.skipped, inner+" is searched only if it is the path")
		} else {
			s.search(inner, e.IsDir())
		}
	}
}

func (s *fileSearch) searchFile(name string) {
	_, content, err := s.read(name)
	if err != nil {
		s.skip(name, err)
	}
	if !strings.Contains(strings.ToLower(content), s.wanted) {
		return
	}
	for n, line := range strings.Split(content, "\n") {
		if at := strings.Index(strings.ToLower(line), s.wanted); at >= 0 && len(s.found) <= mostFound {
			s.found = append(s.found, fmt.Sprintf("%s:%d: %s", name, n+1, around(line, at)))
		}
	}
}

// around shortens a line so that it still shows what starts near a byte.
func around(line string, at int) string {
	const shown = 200
	if at < shown*2/3 {
		return text.Line(line, shown)
	}
	return "…" + text.Line(text.Tail(line, len(line)-at+shown/3), shown)
}

func (s *fileSearch) skip(name string, why error) {
	if e, ok := errors.AsType[*fs.PathError](why); ok { // which may tell where the root is
		why = fmt.Errorf("%s: %w", name, e.Err)
	}
	s.skipped = append(s.skipped, why.Error())
}

func (s *fileSearch) report() string {
	const mostNamed = 10
	lines := s.found
	switch {
	case lines == nil:
		lines = []string{"No line holds that text."}
	case len(lines) > mostFound:
		lines = append(lines[:mostFound], "[There are more. Narrow the text or the path.]")
	}
	skipped := s.skipped[:min(len(s.skipped), mostNamed)]
	if more := len(s.skipped) - mostNamed; more > 0 {
		skipped = append(skipped, fmt.Sprintf("%d more", more))
	}
	if s.private > 0 {
		skipped = append(skipped, fmt.Sprintf("%d private", s.private))
	}
	if len(skipped) > 0 {
		lines = append(lines, "[Not searched: "+strings.Join(skipped, "; ")+"]")
	}
	return strings.Join(lines, "\n")
}
