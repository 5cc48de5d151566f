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

// Stream reads a file from a server. It connects again after a break, for as long as each connection gets further.
type Stream struct {
	ctx      context.Context
	url      string
	progress func(done, total int64)

	body     io.ReadCloser
	position int64
	total    int64
	// connectedAt is the position at which body began.
	connectedAt int64
}

// Open returns the file at url from offset on. It connects on the first read.
func Open(ctx context.Context, url string, offset int64, progress func(done, total int64)) *Stream {
	return &Stream{ctx: ctx, url: url, position: offset, progress: progress}
}

func (s *Stream) Read(p []byte) (int, error) {
	if s.body == nil {
		if err := s.connect(); err != nil {
			return 0, fmt.Errorf("downloading %s: %w", s.url, err)
		}
	}
	n, err := s.body.Read(p)
	s.position += int64(n)
	if n > 0 {
		s.progress(s.position, s.total)
	}
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case s.position == s.connectedAt || s.ctx.Err() != nil:
		return n, fmt.Errorf("downloading %s: %w", s.url, err)
	}
	s.Close()
	return n, nil
}

func (s *Stream) connect() error {
	req, err := http.NewRequestWithContext(s.ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return err
	}
	if s.position > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", s.position))
	}
	client := http.Client{Transport: Patient{Silence: 5 * time.Minute}}
	resp, err := client.Do(req) //nolint:bodyclose // Close closes it
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // without the address, which the caller adds
	}
	s.body = resp.Body
	s.connectedAt = s.position
	switch resp.StatusCode {
	case http.StatusPartialContent:
		s.total = s.position + resp.ContentLength
	case http.StatusOK: // the server has ignored the range
		s.total = resp.ContentLength
		_, err = io.CopyN(io.Discard, resp.Body, s.position)
	case http.StatusRequestedRangeNotSatisfiable: // nothing is left
		s.Close()
		s.body = http.NoBody
	case http.StatusNotFound:
		err = ErrNotFound
	default:
		err = errors.New(resp.Status)
	}
	if err != nil {
		s.Close()
	}
	return err
}

// Close ends the connection, if there is one.
func (s *Stream) Close() {
	if s.body != nil {
		_ = s.body.Close() // nothing was written to it
		s.body = nil
	}
}
