package agents

import (
	"fmt"
	"io/fs"
	"os"
	"testing/fstest"
)

// CheckEmpty fails unless dir is new or empty.
func CheckEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	if os.IsNotExist(err) {
		return nil
	}
	return err
}

// WriteBuiltin copies the built-in team into dir, which must be new or empty.
func WriteBuiltin(dir string) error {
	files, err := fs.Sub(builtin, "builtin")
	if err != nil {
		return err
	}
	return writeFolder(dir, files)
}

// WriteDraft writes the names, descriptions and instructions of agents that a model has drafted into dir, which must be new or empty.
func WriteDraft(dir string, drafted []Agent) error {
	files := fstest.MapFS{}
	for _, a := range drafted {
		content := setKey("---\n# Model-written. Check it, and add what the agent needs to know.\n---\n", "description", a.Description)
		files[a.Name+".prompt"] = &fstest.MapFile{Data: []byte(setBody(content, a.Instructions))}
	}
	return writeFolder(dir, files)
}

func writeFolder(dir string, files fs.FS) error {
	if err := CheckEmpty(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}
