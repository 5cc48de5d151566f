package tools

import (
	"fmt"
	"maps"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

const mostArtifacts, mostArtifactBytes = 100, 1 << 20

// An artifact may be written out under its name, on any system.
var artifactName = lazy.Regexp(`^[\pL\pN][\pL\pN\pM _.()-]*$`)

type artifact struct {
	Name    string `json:"name" jsonschema_description:"A file name, such as plan.md"`
	Content string `json:"content"`
}

type artifactQuery struct {
	Name string `json:"name"`
}

// Artifacts returns save_artifact and read_artifact. An artifact is part of the
// turn that saves it, as an answer is, so neither needs approval.
func Artifacts() []ai.Tool {
	return []ai.Tool{
		contained{ai.NewTool("save_artifact", "Saves a document for the user with this conversation, in place of any of that name.", saveArtifact)},
		ReadOnly(ai.NewTool("read_artifact", "Reads a document that was saved with this conversation.", readArtifact)),
	}
}

func saveArtifact(ctx *ai.ToolContext, a artifact) (string, error) {
	s, err := SessionOf(ctx)
	switch {
	case err != nil:
		return "", err
	case len(a.Name) > 200 || !artifactName().MatchString(a.Name):
		return "", fmt.Errorf("%q cannot be a name; use a plain file name such as plan.md, without folders", text.Line(a.Name, 100))
	case len(a.Content) > mostArtifactBytes:
		return "", fmt.Errorf("the content has %d bytes, and the limit is %d; save it in parts", len(a.Content), mostArtifactBytes)
	}
	return fmt.Sprintf("Saved %s (%d bytes).", a.Name, len(a.Content)), s.Change(func(k *SessionState) error {
		if k.Artifacts == nil {
			k.Artifacts = map[string]string{}
		}
		if k.Artifacts[a.Name] == "" && len(k.Artifacts) >= mostArtifacts {
			return fmt.Errorf("the conversation has %d artifacts, which is the limit; replace one", mostArtifacts)
		}
		k.Artifacts[a.Name] = s.Blobs.Put(a.Content)
		return nil
	})
}

func readArtifact(ctx *ai.ToolContext, q artifactQuery) (string, error) {
	s, err := SessionOf(ctx)
	if err != nil {
		return "", err
	}
	all := s.State().Artifacts
	hash, ok := all[q.Name]
	if !ok {
		return "", fmt.Errorf("there is no artifact %q (%s)", q.Name, text.Hint(q.Name, slices.Sorted(maps.Keys(all))))
	}
	return s.Blobs.Get(ctx, hash)
}
