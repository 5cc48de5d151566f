package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"go.opentelemetry.io/otel/propagation"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// call is one request that is being served.
type call struct {
	*http.Request
	w http.ResponseWriter
	// ctx has the caller.
	ctx    context.Context
	caller tools.Caller
	// charge is what the request counts as, under the caller's quota.
	charge turn.Charge
	// code is the status that has been sent, or 0.
	code int
	// detached, if set, is closed when the turn that the request has started ends.
	detached <-chan struct{}
}

// afterTurn calls do when the request's turn has ended, which for a detached one is later.
func (c *call) afterTurn(do func()) {
	if c.detached == nil {
		do()
		return
	}
	go func() {
		<-c.detached
		do()
	}()
}

// refusal is an error for the client to read.
type refusal struct {
	turn.Fault
	// code and kind, if set, are the HTTP status and OpenAI's error code.
	code int
	kind string
	// retryAfter, if set, is how long the client should wait.
	retryAfter time.Duration
}

func (r refusal) Error() string { return r.Message }

func refuse(s status.Name, format string, args ...any) refusal {
	return refusal{Status: s, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) refusal {
	return refuse(status.InvalidArgument, format, args...)
}

func (r refusal) with(code int, kind string) refusal {
	r.code = code
	r.kind = kind
	return r
}

// refusalOf is the one way from an error to a client, and lets no detail through.
func refusalOf(err error) refusal {
	r, ours := errors.AsType[refusal](err)
	if !ours {
		r.Fault = turn.FaultOf(err)
	}
	if errors.Is(err, turn.ErrTooLong) {
		r.code = http.StatusRequestEntityTooLarge
	}
	if e, ok := errors.AsType[*turn.QuotaError](err); ok {
		r.retryAfter = e.RetryAfter
	}
	r.code = cmp.Or(r.code, r.Status.HTTPCode())
	return r
}

func (h *Handler) serve(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		start := time.Now()
		c := &call{Request: request, w: w, ctx: propagation.TraceContext{}.Extract(request.Context(), propagation.HeaderCarrier(request.Header))}
		c.Body = http.MaxBytesReader(w, c.Body, h.config.MaxBodyBytes)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := h.admit(c, r.access)
		if err == nil {
			err = r.handle(c)
		}
		attributes := []any{"route", r.pattern, "user", c.caller.User}
		if err != nil && c.code == 0 {
			c.fail(refusalOf(err))
		}
		if _, ours := errors.AsType[refusal](err); err != nil && !ours && c.code >= http.StatusInternalServerError {
			attributes = append(attributes, "error", err.Error())
		}
		level := slog.LevelInfo
		if r.access == anyone && err == nil {
			level = slog.LevelDebug
		}
		h.config.Log.Log(c.ctx, level, "request", append(attributes, "status", cmp.Or(c.code, http.StatusOK), "ms", float64(time.Since(start).Microseconds())/1000)...)
		h.metrics.requests.WithLabelValues(r.pattern, fmt.Sprint(cmp.Or(c.code, http.StatusOK))).Inc()
	}
}

func unrouted(mux *http.ServeMux, c *call) error {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: c.URL}); pattern != "/" {
			c.w.Header().Set("Allow", method)
			return invalid("this route takes %s", method).with(http.StatusMethodNotAllowed, "")
		}
	}
	return refuse(status.NotFound, "there is no such route")
}

// checkBody looks at what a request says of its body, without reading it.
func (h *Handler) checkBody(c *call) error {
	if c.Method != http.MethodPost || c.Pattern == "/" {
		return nil
	}
	// A web page can send any other type without asking first.
	if kind, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type")); kind != "application/json" {
		return invalid("the Content-Type must be application/json").with(http.StatusUnsupportedMediaType, "")
	}
	if c.ContentLength > h.config.MaxBodyBytes {
		return tooLarge(h.config.MaxBodyBytes)
	}
	return nil
}

func tooLarge(limit int64) error {
	return invalid("the body is over the limit of %d bytes", limit).with(http.StatusRequestEntityTooLarge, "")
}

// readAll reads all of the body, since a hang-up would otherwise go unnoticed.
func (c *call) readAll() ([]byte, error) {
	body, err := io.ReadAll(c.Body)
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(e.Limit)
	}
	if _, overQuota := errors.AsType[*turn.QuotaError](err); err != nil && !overQuota {
		return nil, invalid("the body broke off")
	}
	return body, err
}

// read decodes the body. If strict, a field that into lacks is a mistake.
func (c *call) read(into any, strict bool) error {
	body, err := c.readAll()
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(text.Decode(bytes.NewReader(body)))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err = decoder.Decode(into)
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("%s cannot be a JSON %s", cmp.Or(e.Field, "the body"), e.Value)
	} else if err != nil {
		return invalid("the body is not the JSON that this route takes: %s", text.Line(strings.TrimPrefix(err.Error(), "json: "), 200))
	}
	return nil
}

func (c *call) reply(value any) error { return c.send(http.StatusOK, value) }

func (c *call) send(code int, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(code)
	c.code = code
	_, err = c.w.Write(append(data, '\n'))
	return err
}

func (c *call) fail(r refusal) {
	switch r.code {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", fmt.Sprint(max(1, int(math.Ceil(r.retryAfter.Seconds())))))
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = c.send(r.code, c.errorBody(r)) // the client has gone
}

// errorBody has the shape of the protocol that the route belongs to.
func (c *call) errorBody(r refusal) any {
	if strings.HasPrefix(c.URL.Path, "/v1/") {
		return openAIErrorOf(r)
	}
	return struct {
		Error turn.Fault `json:"error"`
	}{r.Fault}
}
