package words

import "github.com/usher/usher/internal/lazy"

var asks = lazy.Regexp(`(?i)^\W*(?:(?:and|also|then|now|so|ok|okay|but|please|just|hey)\b\W*)*` +
	`(what|whats|which|who|why|how|when(?:'s| is| was| did| does| do| will| would| should)|where|is|are|does|do|did|can|could|would|will|should|` +
	`please|tell|give|show|list|name|find|write|draft|make|help|explain|describe|summari[sz]e|sum|recap|tl;?dr|condense|shorten|boil|` +
	`translate|fix|check|review|proofread|rewrite|convert|extract|suggest|recommend|compare|book|cancel|send|set|add|calculate|i need|i want)\b`)

// Asks reports whether s opens as English questions and requests do.
func Asks(s string) bool { return asks().MatchString(s) }

// QuestionMarks are those of the Latin, the East Asian and the Arabic scripts.
const QuestionMarks = "?？؟"
