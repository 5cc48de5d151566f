package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/crash"
	"github.com/usher/usher/internal/fetch"
	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

var (
	spentWords    = lazy.Regexp(`(?i)insufficient_quota|credit balance is too low|insufficient (credits|balance)|billing_(error|hard_limit)`)
	rateWords     = lazy.Regexp(`(?i)rate.?limit|tokens per (minute|hour|day)|\b(TPM|TPD|RPM|RPD)\b|RESOURCE_EXHAUSTED`)
	allowedFigure = lazy.Regexp(`(?i)too large.*\bLimit:? (\d+)`)
	overflowWords = lazy.Regexp(`(?i)context[ _](length|window|size|limit)|(prompt|input) is too long|exceeds the maximum number of tokens|maximum prompt length|too large for model|reduce the length of|input tokens exceed`)
	windowFigure  = lazy.Regexp(`(?i)(?:(?:context (?:length|window|size)|prompt length)(?: is| of)?(?: only)? \(?|> |"n_ctx": ?|tokens allowed \(|model with |configured limit of )(\d{3,})`)
	countedFigure = lazy.Regexp(`(?i)(?:resulted in |too long: |"n_prompt_tokens": ?|token count \(|prompt contains |request (?:has|contains) )(\d+)`)
	noToolsWords  = lazy.Regexp(`(?i)(not|n't) support (tool|function)|(tools?|tool use|(tool|function) calling) (is |are )?(not supported|unsupported)|tool choice requires|requires --jinja|that support tool use`)
	unknownWords  = lazy.Regexp(`(?i)model.{0,80}(not.found|does not exist)|(invalid|unknown|no such) model`)
	passingWords  = lazy.Regexp(`(?i)overloaded|unavailable|try again|server.error|api_error|unexpected EOF|connection reset|stream error`)
	retryDelay    = lazy.Regexp(`(?:"retryDelay": ?"|try again in )((?:[\d.]+(?:ms|[hms]))+)`)
)

// Classify reads what a server said. A code of 0 is for an error inside a stream.
func Classify(code int, header http.Header, body string) *Error {
	said := readError(body)
	if code == 0 && said.code >= http.StatusBadRequest && said.code < 600 { // gateways and Gemini give the status in the stream
		code = said.code
	}
	e := &Error{Message: text.Line(said.sentence, 300), RetryAfter: retryAfter(header, body), code: code, body: body}
	if code != 0 {
		e.Message = strings.TrimSuffix(fmt.Sprintf("%d %s: %s", code, cmp.Or(http.StatusText(code), "Error"), e.Message), ": ")
	}
	words := said.sentence + "\n" + body // the body may have the sentence's signs escaped
	switch {
	case code == http.StatusPaymentRequired || spentWords().MatchString(words):
		e.Kind = OutOfCredit
	case code == http.StatusUnauthorized || code == http.StatusForbidden || strings.Contains(words, "API key not valid"):
		e.Kind = Auth
	case code == http.StatusTooManyRequests || rateWords().MatchString(words): // Groq's has the status and the words of an overflow
		e.Kind = Transient
		e.RateLimited = true
		e.Allowance = figure(allowedFigure(), words)
	case code == http.StatusRequestEntityTooLarge || overflowWords().MatchString(words):
		e.Kind = Overflow
		e.Window = figure(windowFigure(), words)
		e.Counted = figure(countedFigure(), words)
	case noToolsWords().MatchString(words):
		e.Kind = NoTools
	case code == http.StatusNotFound || unknownWords().MatchString(words):
		e.Kind = Unknown
	case code >= 500 || code == http.StatusRequestTimeout || code == http.StatusConflict || code == 0 && passingWords().MatchString(words):
		e.Kind = Transient
	}
	return e
}

// figure returns the number that a pattern finds, or 0.
func figure(pattern *regexp.Regexp, s string) (n int) {
	if m := pattern.FindStringSubmatch(s); m != nil {
		n, _ = strconv.Atoi(m[1])
	}
	return n
}

// serverError is what an error's body says. Its code is 0 unless the body has a number for one.
type serverError struct {
	sentence string
	code     int
}

// readError reads the usual shapes of an error's JSON.
func readError(body string) serverError {
	var sentence string
	if json.Unmarshal([]byte(body), &sentence) == nil {
		if strings.HasPrefix(sentence, "{") {
			return readError(sentence)
		}
		return serverError{sentence: sentence}
	}
	var object struct {
		Message, Error json.RawMessage
		Code           any
		// OpenRouter's own message says only that a provider failed, and Raw is what that provider said.
		Metadata struct{ Raw json.RawMessage }
	}
	start := strings.IndexByte(body, '{')
	if start < 0 || json.NewDecoder(strings.NewReader(body[start:])).Decode(&object) != nil {
		return serverError{sentence: body}
	}
	code, _ := object.Code.(float64)
	for _, inner := range []json.RawMessage{object.Metadata.Raw, object.Message, object.Error} {
		if said := readError(string(inner)); said.sentence != "" {
			said.code = cmp.Or(int(code), said.code)
			return said
		}
	}
	return serverError{sentence: body, code: int(code)}
}

func retryAfter(header http.Header, body string) time.Duration {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	forms := []string{header.Get("Retry-After-Ms") + "ms", value + "s"}
	if m := retryDelay().FindStringSubmatch(body); m != nil {
		forms = append(forms, m[1])
	}
	for _, form := range forms {
		if wait, err := time.ParseDuration(form); err == nil {
			return wait
		}
	}
	return 0
}

// AsError classifies an error that may have come from any Genkit plugin.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		copied := *e
		return &copied
	}
	if _, crashed := errors.AsType[*crash.Error](err); crashed {
		return &Error{Kind: Crashed, Message: err.Error()}
	}
	if errors.Is(err, fetch.ErrRedirected) {
		return &Error{Kind: Unknown, Message: "the server redirects to another host, which is sent neither your key nor your messages"}
	}
	if errors.Is(err, fetch.ErrSilent) {
		return &Error{Kind: Transient, Message: err.Error() + " (--timeout sets how long to wait)"}
	}
	e := Classify(0, nil, err.Error())
	if name, _ := status.Classified(err); e.Kind == Rejected && (name == status.Unavailable || name == status.ResourceExhausted) {
		e.Kind = Transient
		e.RateLimited = name == status.ResourceExhausted
	}
	return e
}
