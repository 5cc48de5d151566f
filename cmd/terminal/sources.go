package terminal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/tools"
)

// describeSources names each file once, with the places in it, the best match first.
func describeSources(sources []knowledge.Source) string {
	var files []string
	places := map[string][]string{}
	for _, s := range sources {
		if !slices.Contains(files, s.File) {
			files = append(files, s.File)
		}
		if place := s.Place(); place != "" {
			places[s.File] = append(places[s.File], text.Line(place, 60))
		}
	}
	for i, file := range files {
		if places[file] != nil {
			files[i] += " (" + strings.Join(places[file], ", ") + ")"
		}
	}
	return "sources: " + text.Line(strings.Join(files, "; "), 2000)
}

func describeAttachments(attachments []tools.Attachment) string {
	var described []string
	for _, a := range attachments {
		described = append(described, fmt.Sprintf("%s (%s)", text.Line(a.Name, 120), humanize.IBytes(uint64(a.Bytes))))
	}
	return "attached: " + strings.Join(described, ", ")
}
