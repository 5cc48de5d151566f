package text

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Append returns content with lines after it, whether or not its last line was ended.
func Append(content, lines string) string {
	if content != "" && !strings.HasSuffix(content, "\n") {
		content += "\n"
	}
	return content + lines
}

// Replace gives a file a new content, whole or not at all. It keeps the file's
// permissions, and a new file is private.
func Replace(path, content string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, _ := os.Stat(path) // there may be none
	draft, err := os.CreateTemp(filepath.Dir(path), ".usher-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) // it is gone if all went well
	if err := WriteLike(draft, []byte(content), old); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// WriteLike fills and closes a new file that is to take the place of an old one, if there is one, and gives it that
// one's permissions and owner. A mode that is given when a file is created would be narrowed by the umask.
func WriteLike(f *os.File, content []byte, old fs.FileInfo) (err error) {
	if old != nil {
		keepOwner(f, old)
		err = f.Chmod(old.Mode())
	}
	if err == nil {
		_, err = f.Write(content)
	}
	return errors.Join(err, f.Close())
}
