package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/knowledge/picture"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// readFile is a file as a model is shown it.
type readFile struct {
	tools.Attachment
	// content is a document's text, or an image's data: URL.
	content string
}

// readAtOnce bounds the files that are being read, for all sessions, since one may expand to hundreds of megabytes.
const readAtOnce = 2

func (s *Sessions) read(ctx context.Context, f turn.File) (readFile, error) {
	select {
	case s.reading <- struct{}{}:
		defer func() { <-s.reading }()
	case <-ctx.Done():
		return readFile{}, ctx.Err()
	}
	read := readFile{Name: f.Name, Bytes: len(f.Data), Format: tools.Image}
	var err error
	if picture.Is(f.Data) {
		read.content, err = picture.URL(f.Data)
	} else {
		var sections []document.Section
		read.Format = document.Detect(f.Name, f.Data)
		sections, err = s.config.Reader.Read(ctx, read.Format, f.Data)
		read.content = document.Join(sections)
	}
	if errors.Is(err, document.ErrFormat) {
		err = errors.New("it is not text, HTML, PDF, DOCX or CSV, nor a PNG, JPEG, GIF or WebP image; save it as one of those")
	}
	if err != nil {
		return read, cmp.Or(ctx.Err(), turn.FileRefusal(f.Name, err))
	}
	return read, nil
}

// readFiles gives a target its message's files. A message of files alone gets their names as its text.
func (s *Sessions) readFiles(ctx context.Context, target *Target) error {
	files, err := target.Message.AllFiles()
	if err != nil {
		return err
	}
	var names []string
	for _, f := range files {
		read, err := s.read(ctx, f)
		if err != nil {
			return err
		}
		target.files = append(target.files, read)
		names = append(names, f.Name)
	}
	if names != nil && text.Blank(target.input) {
		target.input = "[" + strings.Join(names, ", ") + "]"
	}
	return nil
}

// attach adds the message's files to the session's state, and to the record.
func (t *Turn) attach(target *Target) error {
	n := t.Conversation.Last().Turn + 1
	attached := slices.Clone(target.Message.Attached)
	for _, earlier := range t.loaded.Attachments {
		if target.retries && earlier.Turn == n-1 {
			attached = append(attached, earlier)
		}
	}
	for _, f := range target.files {
		f.Blob = t.blobs.Put(f.content)
		attached = append(attached, f.Attachment)
	}
	for i := range attached {
		attached[i].Turn = n
	}
	t.Record.Attachments = attached
	return t.Tools.Change(func(state *tools.SessionState) error {
		again := func(earlier tools.Attachment) bool {
			return slices.ContainsFunc(attached, func(a tools.Attachment) bool { return a.Blob == earlier.Blob })
		}
		state.Attachments = append(slices.DeleteFunc(slices.Clone(state.Attachments), again), attached...)
		return nil
	})
}

// readClientFiles reads the latest files in a client's own history. One that cannot be read was refused at its time, and is left out.
func (s *Sessions) readClientFiles(ctx context.Context, t *Turn) {
	for _, n := range slices.Backward(slices.Sorted(maps.Keys(t.Client.Files))) {
		for _, f := range t.Client.Files[n] {
			if len(t.clientFiles) == turn.MaxFiles {
				return
			}
			read, _ := s.read(ctx, f)
			read.Turn = n
			t.clientFiles = slices.Insert(t.clientFiles, 0, read)
		}
	}
}

// Attachments lists the files that have come with the conversation's messages, oldest first, each with a way to read it.
func (t *Turn) Attachments() (all []turn.Attached) {
	for _, f := range t.clientFiles {
		if f.content != "" {
			all = append(all, turn.Attached{Attachment: f.Attachment, Read: func(context.Context) (string, error) { return f.content, nil }})
		}
	}
	for _, a := range t.Tools.State().Attachments {
		all = append(all, turn.Attached{Attachment: a, Read: func(ctx context.Context) (string, error) { return t.Tools.Blobs.Get(ctx, a.Blob) }})
	}
	return all
}

// attachmentPrefix starts the names of the artifacts that hold attachments, in a session that is all in its Genkit state.
const attachmentPrefix = "attachment:"

// attachmentArtifacts returns the artifacts for the files that came with a turn.
func attachmentArtifacts(record *turn.Record) (artifacts []*aix.Artifact) {
	for _, a := range record.Attachments {
		if content, isNew := record.Blobs[a.Blob]; isNew {
			artifacts = append(artifacts, turn.Artifact{Name: attachmentPrefix + a.Blob, Text: content}.Genkit())
		}
	}
	return artifacts
}
