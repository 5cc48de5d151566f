// Package fetch holds the HTTP habits that models and their downloads share.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// ErrSilent is wrapped by the error for a server that has stopped sending.
var ErrSilent = errors.New("the server sent nothing")

// Patient is a transport that waits for a reply of any length, and gives up
// only when nothing has arrived for Silence.
type Patient struct {
	Silence time.Duration
	// Base defaults to [http.DefaultTransport].
	Base http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (p Patient) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := time.AfterFunc(p.Silence, func() { cancel(fmt.Errorf("%w for %s", ErrSilent, p.Silence)) })
	resp, err := cmp.Or(p.Base, http.DefaultTransport).RoundTrip(req.WithContext(ctx))
	if err != nil {
		timer.Stop()
		err = cmp.Or(context.Cause(ctx), err)
		cancel(nil)
		return nil, err
	}
	resp.Body = &watched{resp.Body, ctx, cancel, timer, p.Silence}
	return resp, nil
}

type watched struct {
	io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	silence time.Duration
}

func (w *watched) Read(p []byte) (int, error) {
	// Time that our own reader takes, behind a pager say, is not the server's silence.
	w.timer.Reset(w.silence)
	n, err := w.ReadCloser.Read(p)
	w.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(w.ctx), err)
	}
	return n, err
}

func (w *watched) Close() error {
	defer w.cancel(nil)
	w.timer.Stop()
	return w.ReadCloser.Close()
}
