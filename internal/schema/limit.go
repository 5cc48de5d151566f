package schema

import (
	"errors"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// mostChecks bounds the work on one value. A few lines of references can ask for more checks than would ever end.
const mostChecks = 200_000

// ErrEndless is for a schema whose references lead in a circle, or to too many checks.
var ErrEndless = errors.New("the schema takes too long to check")

// checkCounter is a keyword that every part of a schema has, so that the validator calls it after each check.
type checkCounter struct{ checks int }

func (c *checkCounter) Validate(*jsonschema.ValidatorContext, any) {
	c.checks++
	if c.checks > mostChecks {
		panic(ErrEndless) // the validator has no other way to be stopped
	}
}

func hasCycle(invalid *jsonschema.ValidationError) bool {
	_, isCycle := invalid.ErrorKind.(*kind.RefCycle)
	return isCycle || slices.ContainsFunc(invalid.Causes, hasCycle)
}

func limitWork(compiler *jsonschema.Compiler) {
	counter := new(checkCounter)
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL:     "usher:limit",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return counter, nil },
	})
}

// stopAtLimit is deferred around a validation, and makes an error of the counter's panic.
func stopAtLimit(err *error) {
	switch cause := recover(); cause {
	case nil:
	case ErrEndless:
		*err = ErrEndless
	default:
		panic(cause)
	}
}
