package draft

import "testing"

func TestAModelsLabelsAreTakenOffItsExamples(t *testing.T) {
	for _, item := range []string{`Will it rain?`, `Weather: "Will it rain?"`, `(Question) Will it rain?`, `"Utility: Will it rain?" (question)`, `User1: Will it rain?`} {
		if got := unlabelled(item); got != "Will it rain?" {
			t.Errorf("%s became %s", item, got)
		}
	}
}
