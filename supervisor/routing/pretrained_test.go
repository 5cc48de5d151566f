package routing

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/usher/usher/agents"
)

var update = flag.Bool("update", false, "write the files in pretrained")

func TestTheBuiltInTeamIsPretrained(t *testing.T) {
	team, err := agents.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	Train(rosterOf(team, "", team.Examples()), Cache(dir))
	trained, _ := filepath.Glob(filepath.Join(dir, "*"))
	if trained != nil && !*update {
		t.Fatal("the built-in team had to be trained; run go generate ./supervisor/routing")
	}
	for _, path := range trained {
		data, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(filepath.Join("pretrained", filepath.Ext(path)[1:]+".bin"), data, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
