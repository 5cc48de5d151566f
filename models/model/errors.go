package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/fetch"
	"github.com/usher/usher/internal/text"
)

// Kind says what can be done about an [Error].
type Kind int

// The kinds of error.
const (
	// Rejected requests will fail the same way again.
	Rejected Kind = iota
	// Transient failures may pass.
	Transient
	// Blank replies have neither text nor a call.
	Blank
	// Unreachable servers may be restarting.
	Unreachable
	// Overflow means that the request exceeds the model's window.
	Overflow
	// Auth means that the key is missing or wrong.
	Auth
	// Unknown means that the server has no such model.
	Unknown
	// NoTools means that the model or its server cannot call tools.
	NoTools
)

// Error is a model call's failure.
type Error struct {
	Kind    Kind
	Message string
	// RetryAfter is the wait that the server asked for.
	RetryAfter time.Duration
	// RateLimited is set for a 429.
	RateLimited bool
	// Window and Counted are the limit and the request's size, where an overflow states them.
	Window, Counted int
}

func (e *Error) Error() string { return e.Message }

// ErrCut is for a reply that ended before the server said that it had.
func ErrCut() error { return &Error{Kind: Transient, Message: "the reply broke off before its end"} }

// ErrBlank is for a reply with neither text nor a call.
func ErrBlank() error {
	return &Error{Kind: Blank, Message: "the reply was empty; try again, or try another model"}
}

var (
	overflowWords = regexp.MustCompile(`(?i)context[ _](length|window|size|limit)|(prompt|input) is too long|exceeds the maximum number of tokens|maximum prompt length|too large for model|reduce the length of`)
	windowFigure  = regexp.MustCompile(`(?i)(?:(?:context (?:length|window|size)|prompt length)(?: is| of)?(?: only)? \(?|> |"n_ctx": ?|tokens allowed \(|model with )(\d{3,})`)
	countedFigure = regexp.MustCompile(`(?i)(?:resulted in |too long: |"n_prompt_tokens": ?|token count \(|prompt contains |request (?:has|contains) )(\d+)`)
	noToolsWords  = regexp.MustCompile(`(?i)(not|n't) support (tool|function)|(tools?|tool use|(tool|function) calling) (is |are )?(not supported|unsupported)|tool choice requires|requires --jinja|that support tool use`)
	unknownWords  = regexp.MustCompile(`(?i)model.{0,80}(not.found|does not exist)|(invalid|unknown|no such) model`)
	passingWords  = regexp.MustCompile(`(?i)overloaded|rate.limit|unavailable|try again|server.error|api_error|unexpected EOF|connection reset|stream error`)
	retryDelay    = regexp.MustCompile(`"retryDelay": ?"([\d.]+s)"`)
)

// Classify reads what a server said. A code of 0 is for an error inside a stream.
func Classify(code int, header http.Header, body string) *Error {
	e := &Error{Message: text.Line(messageIn(body), 300), RetryAfter: retryAfter(header, body)}
	if code != 0 {
		e.Message = strings.TrimSuffix(fmt.Sprintf("%d %s: %s", code, cmp.Or(http.StatusText(code), "Error"), e.Message), ": ")
	}
	figure := func(pattern *regexp.Regexp) (n int) {
		if m := pattern.FindStringSubmatch(body); m != nil {
			n, _ = strconv.Atoi(m[1])
		}
		return n
	}
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden || strings.Contains(body, "API key not valid"):
		e.Kind = Auth
	case strings.Contains(body, "insufficient_quota"): // a 429 that waiting does not cure
	case code == http.StatusTooManyRequests:
		e.Kind = Transient
		e.RateLimited = true
	case code == http.StatusRequestEntityTooLarge || overflowWords.MatchString(body):
		e.Kind = Overflow
		e.Window = figure(windowFigure)
		e.Counted = figure(countedFigure)
	case noToolsWords.MatchString(body):
		e.Kind = NoTools
	case code == http.StatusNotFound || unknownWords.MatchString(body):
		e.Kind = Unknown
	case code >= 500 || code == http.StatusRequestTimeout || code == http.StatusConflict || code == 0 && passingWords.MatchString(body):
		e.Kind = Transient
	}
	return e
}

// messageIn finds the sentence in the usual shapes of an error's JSON.
func messageIn(body string) string {
	var sentence string
	var object struct {
		Message string
		Error   json.RawMessage
	}
	switch start := strings.IndexByte(body, '{'); {
	case json.Unmarshal([]byte(body), &sentence) == nil:
		return sentence
	case start < 0 || json.NewDecoder(strings.NewReader(body[start:])).Decode(&object) != nil:
		return body
	case object.Message == "" && object.Error != nil:
		return messageIn(string(object.Error))
	}
	return cmp.Or(object.Message, body)
}

func retryAfter(header http.Header, body string) time.Duration {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	forms := []string{header.Get("Retry-After-Ms") + "ms", value + "s"}
	if m := retryDelay.FindStringSubmatch(body); m != nil {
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

// Backoff says how long to wait before trying again after a call's nth failure
// in a row, or false if it should not be tried again.
func Backoff(err error, n int) (time.Duration, bool) {
	const tries = 4
	const longest = time.Minute
	e, ok := errors.AsType[*Error](err)
	switch {
	case !ok || n >= tries || e.RetryAfter > longest:
		return 0, false
	case e.Kind == Blank:
		return 0, n < 3
	case e.Kind == Unreachable:
		return 250 * time.Millisecond, n < 3
	}
	// The jitter keeps callers who failed together from coming back together.
	wait := 250 * time.Millisecond << (n - 1)
	return max(e.RetryAfter, wait+rand.N(wait/2)), e.Kind == Transient
}

// Public gives the error's kind in words that hold nothing of the provider's.
func (e *Error) Public() (status.Name, string) {
	switch e.Kind {
	case Transient, Unreachable:
		return status.Unavailable, "the model is not available just now; try again"
	case Blank:
		return status.Unavailable, "the model gave an empty reply; try again"
	case Overflow:
		return status.OutOfRange, "the message does not fit the model's window"
	default:
		return status.Internal, "the model refused the request; the operator can see why"
	}
}
