package supervisor_test

import (
	"encoding/json"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

const daysSchema = `{"type":"object","properties":{"why":{"type":"string"},"days":{"type":"integer","minimum":1}},"required":["days"]}`

func withOutput(team *agents.Team, schema string) *agents.Team {
	team.Agents[0].Output = json.RawMessage(schema)
	return team
}

func TestEachProviderHoldsTheReplyToTheSchema(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, supervisor.Config{Model: model, Team: withOutput(teamOf("general"), daysSchema)}, inOrder(Say(`{"days": 0}`), Say("```json\n{\"days\": 3}\n```")))
		r := b.say("how many?")
		equal(t, "output", string(r.Output), `{"days":3}`)
		equal(t, "shown", b.shown(turn.Text), `{"days":3}`)
		equal(t, "calls", r.Usage.Calls, 2)
		contains(t, b.request().Schema, `"days"`)
		contains(t, b.request().Last().Text, `{"days": 0}`, "minimum")
	})
}

func TestAStrictSchemaIsEnforcedInItsOwnOrder(t *testing.T) {
	const strict = `{"type":"object","properties":{"why":{"type":"string"},"days":{"type":"integer"}},"required":["why","days"],"additionalProperties":false}`
	b := newBench(t, supervisor.Config{Team: withOutput(teamOf("general"), strict)}, inOrder(Say(`{"why": "", "days": 3}`)))
	b.say("how many?")
	equal(t, "strict", b.request().Parameter("response_format.json_schema.strict"), "true")
	contains(t, b.request().Schema, `{"why":{"type":"string"},"days"`)
}

func TestAWrongReplyIsRepairedOnlyOnce(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: withOutput(teamOf("general"), daysSchema)}, inOrder(Say("Three.")))
	r := b.fail("how many?", "does not fit the schema", "it was Three.")
	equal(t, "calls", r.Usage.Calls, 2)
	equal(t, "shown", b.shown(turn.Text)+r.Text()+string(r.Output), "")
}

func TestAServerThatRefusesTheSchemaIsAskedWithoutIt(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: withOutput(teamOf("general"), daysSchema)}, inOrder(Say(`{"days": 3}`)))
	b.server.Refuses = []string{"response_format"}
	equal(t, "output", string(b.say("how many?").Output), `{"days":3}`)
}

func TestASchemaDoesNotKeepAnAgentFromItsTools(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: withOutput(dictionary(), daysSchema)}, inOrder(Use("look_up", `{"word": "cat"}`), Say("Nine."), Say(`{"days": 9}`)))
	equal(t, "output", string(b.say("how many?").Output), `{"days":9}`)
	equal(t, "the schema beside tools", b.server.Requests()[0].Schema, "")
	contains(t, b.request().Last().Text, "entry for cat", "Nine.")
}
