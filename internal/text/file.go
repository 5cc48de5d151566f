package text

import (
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
	mode := fs.FileMode(0o600)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode()
	}
	if err := os.WriteFile(path+".new", []byte(content), mode); err != nil {
		_ = os.Remove(path + ".new")
		return err
	}
	return os.Rename(path+".new", path)
}
