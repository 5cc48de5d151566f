package tools

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
)

// SkillTool is the name of the tool that loads a skill.
const SkillTool = "use_skill"

// Skill is instructions that an agent loads only when it needs them.
type Skill struct {
	Name, Description, Instructions string
	// Dir, if set, holds further files that the instructions refer to.
	Dir string
}

type skillQuery struct {
	Name string `json:"name"`
	File string `json:"file,omitempty" jsonschema_description:"One of the skill's further files"`
}

// Skills returns use_skill, whose description lists the skills.
func Skills(skills []Skill) ai.Tool {
	description := "Loads the instructions for one of these skills:"
	names := make([]string, len(skills))
	for i, s := range skills {
		description = description + "\n- " + s.Name + ": " + s.Description
		names[i] = s.Name
	}
	return ReadOnly(ai.NewTool(SkillTool, description, func(ctx *ai.ToolContext, q skillQuery) (string, error) {
		at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, q.Name) })
		switch {
		case at < 0:
			return "", fmt.Errorf("there is no skill %q (%s)", q.Name, text.Hint(q.Name, names))
		case skills[at].Dir == "":
			return skills[at].Instructions, nil
		}
		return inRoot(Files{Root: skills[at].Dir, Shared: true}, skills[at].read)(ctx, q)
	}))
}

func (s Skill) read(f folder, q skillQuery) (string, error) {
	var further []string
	err := fs.WalkDir(f.root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && !strings.EqualFold(name, "SKILL.md") && path.Base(name)[0] != '.' && !f.private(name) && len(further) < mostFound {
			further = append(further, name)
		}
		return err
	})
	switch {
	case slices.Contains(further, f.local(q.File)):
		_, content, err := f.read(f.local(q.File))
		return content, err
	case further == nil:
		return s.Instructions, err
	}
	return s.Instructions + "\n\n[Further files, for use_skill's file: " + strings.Join(further, ", ") + "]", err
}
