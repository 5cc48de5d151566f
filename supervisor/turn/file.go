package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/tools"
)

// The limits on what comes with one message.
const (
	MaxFileBytes = 20 << 20
	MaxFiles     = 10
)

// ErrTooManyFiles is an [ErrRefused].
var ErrTooManyFiles = error(Refusal("a message may have 10 files at most; send the others with the next"))

// File is an image or a document, as a user sends it.
type File struct {
	Name string
	Data []byte
}

// FileRefusal says why a file cannot be attached. The cause speaks of it as "it".
func FileRefusal(name string, cause error) error {
	return Refusal(fmt.Sprintf("%s cannot be attached: %v", text.Line(name, 80), cause))
}

// CheckFileSize refuses a file that is over the limit.
func CheckFileSize(name string, size int64) error {
	if size > MaxFileBytes {
		return FileRefusal(name, errors.New("it is over the limit of 20 MiB"))
	}
	return nil
}

// AllFiles returns the message's Files and those in its parts, each with a name that is safe to show. It refuses any past the limits.
func (m Message) AllFiles() ([]File, error) {
	media := slices.DeleteFunc(slices.Clone(m.Parts), func(p *ai.Part) bool { return p == nil || !p.IsMedia() })
	if len(m.Files)+len(media) > MaxFiles {
		return nil, ErrTooManyFiles
	}
	files := slices.Clone(m.Files)
	for _, part := range media {
		f, err := FileOf(part)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	for i, f := range files {
		files[i].Name = plainName(f.Name)
		if err := CheckFileSize(files[i].Name, int64(len(f.Data))); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// FileOf reads a media part. Its name is the "name" in its metadata, or else is made from its type.
func FileOf(part *ai.Part) (File, error) {
	name, _ := part.Metadata["name"].(string)
	mediaType, data, err := dataurl.Decode(part.Text)
	if err != nil {
		return File{}, FileRefusal(plainName(name), err)
	}
	return File{Name: FileName(name, cmp.Or(part.ContentType, mediaType)), Data: data}, nil
}

// FileName returns a file's name as it is safe to show, or makes one from its media type.
func FileName(name, mediaType string) string {
	kind, subtype, _ := strings.Cut(mediaType, "/")
	switch {
	case name != "":
	case kind == "image":
		name = "image"
	case document.FormatOf("."+subtype) != "":
		name = "document." + subtype
	}
	return plainName(name)
}

// plainName leaves out the sender's folders, and all that is not one line of text.
func plainName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	return cmp.Or(text.Line(text.Valid(text.Tail(name, 120)), 120), "a file")
}

// Attached is an attachment that a specialist can read. Its Blob is "" if it is from a client's own history.
type Attached struct {
	tools.Attachment
	// Read returns a document's text, or an image's data: URL.
	Read func(context.Context) (string, error)
}
