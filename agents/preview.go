package agents

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
)

// Preview loads the team as it would be once changes are saved, and writes nothing.
func (t *Team) Preview(changes []Change) (*Team, error) {
	changed := fstest.MapFS{}
	for _, c := range changes {
		changed[path.Clean(c.Name)] = &fstest.MapFile{Data: []byte(c.New)}
	}
	return loadInto(&Team{files: overlay{changed: changed, FS: t.files}, Dir: t.Dir}, filepath.Base(t.Dir), t.given)
}

// overlay lays changed files over a folder.
type overlay struct {
	fs.FS
	changed fstest.MapFS
}

func (o overlay) Open(name string) (fs.File, error) {
	if o.changed[name] != nil {
		return o.changed.Open(name)
	}
	return o.FS.Open(name)
}

func (o overlay) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(o.FS, name)
	added, _ := o.changed.ReadDir(name) // most folders have no changes
	entries = append(entries, added...)
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.CompactFunc(entries, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() }), err
}
