package tune

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
)

//go:embed instructions.txt
var instructions string

const (
	rounds = 6
	// shown is how many misroutes the tuner reads in a round.
	shown = 12
)

// candidate is one version of the texts, and how it did on the cases to choose by.
type candidate struct {
	team   *agents.Team
	scores eval.Report
	// studied is filled in when the candidate first becomes a parent.
	studied []eval.Result
	tries   int
}

// rewrite evolves the routing prompt and the descriptions, after the idea of
// GEPA (Agrawal et al. 2025): reflect on a parent's mistakes, try the child on
// those first, and keep every candidate that is best at something.
func (t *tuner) rewrite(ctx context.Context, team *agents.Team) (*agents.Team, error) {
	scores, err := t.measure(ctx, team, t.choose, true)
	if err != nil {
		return nil, err
	}
	pool := []*candidate{{team: team, scores: scores}}
	sample := t.study
	if t.usesModel {
		sample = sample[:min(len(sample), t.Budget/10)]
	}
	for round := 1; round <= rounds; round++ {
		parent := pickParent(pool)
		if !t.affords(len(sample) - len(parent.studied) + shown + len(t.choose)) {
			break
		}
		if parent.studied == nil {
			report, err := t.measure(ctx, parent.team, sample, true)
			if err != nil {
				return nil, err
			}
			parent.studied = report.Results
		}
		child, outcome, err := t.breed(ctx, parent, sample)
		if err != nil {
			return nil, err
		}
		if outcome == "" {
			break // there is no mistake to learn from
		}
		t.Log(fmt.Sprintf("round %d: %s", round, outcome))
		if child != nil {
			pool = append(pool, child)
		}
	}
	// Of equals this is the first, so the texts change only for a gain.
	return slices.MaxFunc(pool, func(a, b *candidate) int { return a.scores.Correct - b.scores.Correct }).team, nil
}

// pickParent takes turns among the candidates that no other beats on every case.
func pickParent(pool []*candidate) *candidate {
	front := slices.DeleteFunc(slices.Clone(pool), func(c *candidate) bool {
		return slices.ContainsFunc(pool, func(other *candidate) bool {
			d := eval.Compare(c.scores.Results, other.scores.Results)
			return d.Fixed > 0 && d.Broken == 0
		})
	})
	return slices.MinFunc(front, func(a, b *candidate) int { return cmp.Or(a.tries-b.tries, b.scores.Correct-a.scores.Correct) })
}

// breed has the tuner rewrite a parent. The child is nil if it mends none of what the tuner was shown.
func (t *tuner) breed(ctx context.Context, parent *candidate, sample []agents.Case) (child *candidate, outcome string, err error) {
	var wrong []int
	for i, r := range parent.studied {
		if !r.Right {
			wrong = append(wrong, i)
		}
	}
	if wrong == nil {
		return nil, "", nil
	}
	var batch []agents.Case
	var mistakes []eval.Result
	for n := range min(shown, len(wrong)) {
		i := wrong[(parent.tries*shown+n)%len(wrong)]
		batch = append(batch, sample[i])
		mistakes = append(mistakes, parent.studied[i])
	}
	parent.tries++
	t.calls++
	reply, err := t.Write(ctx, instructions, brief(parent, mistakes))
	if err != nil {
		return nil, "", fmt.Errorf("the tuner: %w", err)
	}
	team := applied(parent.team, reply, t.usesModel)
	if team == nil {
		return nil, "the tuner's reply held no change", nil
	}
	tried, err := t.measure(ctx, team, batch, true)
	if err != nil || tried.Correct == 0 {
		return nil, "the rewrite mended none of the misroutes", err
	}
	scores, err := t.measure(ctx, team, t.choose, true)
	return &candidate{team: team, scores: scores}, fmt.Sprintf("the rewrite gets %d of %d right, against %d", scores.Correct, scores.Cases, parent.scores.Correct), err
}

func brief(parent *candidate, mistakes []eval.Result) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Routing prompt:\n%s\n\nSpecialists:\n", cmp.Or(parent.team.Routing, routing.DefaultPrompt))
	for _, a := range parent.team.Agents {
		fmt.Fprintf(&b, "- %s: %s\n", a.Name, a.Description)
	}
	describe := func(r eval.Result) string {
		after := ""
		if r.Last != "" {
			after = ", after an answer from " + r.Last + ","
		}
		return fmt.Sprintf("- %q%s went to %s", text.Line(routing.Instruction(r.Input), 200), after, strings.Join(r.Agents, " and "))
	}
	b.WriteString("\nWrong:\n")
	for _, r := range mistakes {
		fmt.Fprintf(&b, "%s, and should go to %s\n", describe(r), strings.Join(r.Expected, " and "))
	}
	b.WriteString("\nRight:\n")
	right := slices.DeleteFunc(slices.Clone(parent.studied), func(r eval.Result) bool { return !r.Right })
	for _, r := range right[:min(len(right), shown/2)] {
		b.WriteString(describe(r) + "\n")
	}
	return b.String()
}

// applied returns team with the changes in the tuner's reply, or nil if there
// are none. Without a routing model, a new prompt could not be tested.
func applied(team *agents.Team, reply string, withPrompt bool) *agents.Team {
	const longest = 4000
	var proposal struct {
		Prompt       string
		Descriptions map[string]string
	}
	start := strings.IndexByte(reply, '{')
	if start < 0 || json.NewDecoder(strings.NewReader(reply[start:])).Decode(&proposal) != nil {
		return nil
	}
	next := *team
	changed := false
	next.Agents = slices.Clone(team.Agents)
	set := func(field *string, old, value string) {
		value = strings.TrimSpace(text.Plain(value))
		if value != "" && value != old && len(value) <= longest {
			*field = value
			changed = true
		}
	}
	if withPrompt {
		set(&next.Routing, cmp.Or(team.Routing, routing.DefaultPrompt), proposal.Prompt)
	}
	for name, description := range proposal.Descriptions {
		if a, err := next.Agent(name); err == nil {
			set(&a.Description, a.Description, strings.Join(strings.Fields(description), " "))
		}
	}
	if !changed {
		return nil
	}
	return &next
}
