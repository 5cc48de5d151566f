package knowledge

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/knowledge/document"
)

// mostFileBytes is the size of the largest document.
const mostFileBytes = 100 << 20

// file is a document as it was when it was last read. It has either content or a fault.
type file struct {
	path string
	// name is how sources and notices show it.
	name    string
	size    int64
	changed time.Time
	// fresh is set if it was read so soon after a change that a further one might leave its time the same.
	fresh   bool
	content *content
	fault   error
}

// root is a file or a folder that an agent lists, and the files that it had when it was last looked at.
type root struct {
	path string

	mu     sync.Mutex
	looked time.Time
	files  []*file
}

// filesOf returns a root's files. It reads those that have changed, unless it has looked for changes after since.
func (l *Library) filesOf(ctx context.Context, r *root, since time.Time) ([]*file, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !since.IsZero() && r.looked.After(since) {
		return r.files, nil
	}
	began := time.Now()
	before := make(map[string]*file, len(r.files))
	for _, f := range r.files {
		before[f.path] = f
	}
	files := l.list(r.path)
	var changed []*file
	for i, f := range files {
		old := before[f.path]
		if old != nil && !old.fresh && old.size == f.size && old.changed.Equal(f.changed) {
			files[i] = old
		} else if f.fault == nil {
			changed = append(changed, f)
		}
	}
	if err := l.readAll(ctx, changed, before); err != nil {
		return nil, err
	}
	r.files = files
	r.looked = began
	return files, nil
}

// list returns the files at a path, unread. Those that cannot be documents have their faults.
func (l *Library) list(path string) (files []*file) {
	// The path itself may be a link, which the team's reach shows. Nobody has been shown those inside it.
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return []*file{{path: path, name: l.nameOf(path), fault: plainly(err)}}
	}
	top := l.nameOf(path)
	_ = filepath.WalkDir(target, func(at string, entry fs.DirEntry, err error) error { // every error becomes a file's fault
		hidden := at != target && (strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "~$")) // the second is Word's lock
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || err == nil && entry.IsDir():
			return nil
		}
		f := &file{path: at, name: strings.TrimPrefix(top+filepath.ToSlash(at[len(target):]), "./"), fault: plainly(err)}
		if err == nil {
			f.describe(entry)
		}
		files = append(files, f)
		return nil
	})
	return files
}

func (f *file) describe(entry fs.DirEntry) {
	info, err := entry.Info()
	if err != nil {
		f.fault = plainly(err)
		return
	}
	f.size = info.Size()
	f.changed = info.ModTime()
	switch {
	case !info.Mode().IsRegular():
		f.fault = errors.New("it is a link or a device; list it under knowledge: itself")
	case document.FormatOf(f.name) == "":
		f.fault = document.ErrFormat
	case f.size > mostFileBytes:
		f.fault = fmt.Errorf("it is over %d MiB; split it", mostFileBytes>>20)
	}
}

// plainly takes the path out of an error, since users may be told it.
func plainly(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		return withPath.Err
	}
	return err
}

// nameOf returns a path from the team's folder, or only its last part if it leads elsewhere.
func (l *Library) nameOf(path string) string {
	inside, err := filepath.Rel(l.config.Dir, path)
	if err != nil || !filepath.IsLocal(inside) {
		return filepath.Base(path)
	}
	return filepath.ToSlash(inside)
}

// readAll gives each file its content or its fault.
func (l *Library) readAll(ctx context.Context, files []*file, before map[string]*file) error {
	workers := min(runtime.GOMAXPROCS(0), len(files))
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error {
			stems := words.Stems{}
			for i := worker; i < len(files) && ctx.Err() == nil; i += workers {
				l.read(ctx, files[i], before[files[i].path], stems)
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (l *Library) read(ctx context.Context, f, before *file, stems words.Stems) {
	data, err := os.ReadFile(f.path)
	if err != nil {
		f.fault = plainly(err)
		f.changed = time.Time{} // its permissions may be mended, which changes neither its size nor its time
		return
	}
	const coarsestClock = 2 * time.Second
	f.fresh = time.Since(f.changed).Abs() < coarsestClock
	format := document.FormatOf(f.name)
	hash := fmt.Sprintf("%.16x.%s", sha256.Sum256(data), format)
	if before != nil && before.content != nil && before.content.hash == hash {
		f.content = before.content
		return
	}
	f.content, f.fault = l.contentOf(ctx, hash, format, data, stems)
	if f.content != nil && before != nil && before.content != nil {
		f.content.inherit(before.content)
	}
}
