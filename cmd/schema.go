package cmd

import (
	"os"

	"github.com/usher/usher/internal/schema"
	"github.com/usher/usher/internal/text"
)

// readSchema reads the file of --schema, if one was given.
func (a *app) readSchema() error {
	if a.schemaFile == "" {
		return nil
	}
	f, err := os.Open(a.schemaFile)
	if err != nil {
		return usagef("--schema: %w", err)
	}
	defer f.Close()
	content, err := text.Read(f)
	if err == nil {
		a.schema, err = schema.Parse(content)
	}
	if err != nil {
		return usagef("%s: %w", a.schemaFile, err)
	}
	return nil
}
