package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"
)

// stream is a reply of server-sent events. It sends no status until it must, so that an early failure can have its own.
type stream struct {
	*call
	// cancel ends the turn if the client stops reading.
	cancel context.CancelFunc
	every  time.Duration

	mu    sync.Mutex
	timer *time.Timer
	// flushing is set from a write until its flush.
	flushing bool
}

// openStream sends idle after each silence.
func (h *Handler) openStream(c *call, idle string) *stream {
	s := &stream{call: c, every: h.config.KeepAlive}
	c.ctx, s.cancel = context.WithCancel(c.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(s.every, func() { s.write(idle) })
	return s
}

func (s *stream) event(value any) {
	data, _ := json.Marshal(value) // all of it came from JSON or is ours
	s.write("data: " + string(data) + "\n\n")
}

func (s *stream) write(frame string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer == nil {
		return
	}
	if s.code == 0 {
		s.code = http.StatusOK
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	if !s.flushing {
		// An idle core flushes at once. On a busy server, the events that come meanwhile share the flush.
		s.flushing = true
		const patience = 30 * time.Second
		_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(patience)) // a host's own writer may lack this
		go func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.flush()
		}()
	}
	if _, err := io.WriteString(s.w, frame); err != nil {
		s.cancel()
	}
}

// flush sends what has been written. The caller holds the lock.
func (s *stream) flush() {
	if !s.flushing {
		return
	}
	s.flushing = false
	_ = http.NewResponseController(s.w).Flush() // the next write meets any fault
	s.timer.Reset(s.every)
}

// close ends the stream, with err as its last event if it has begun. It returns err.
func (s *stream) close(err error) error {
	s.mu.Lock()
	begun := s.code != 0
	if !begun {
		s.stop()
	}
	s.mu.Unlock()
	if begun && err != nil {
		s.event(s.errorBody(refusalOf(err)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	return err
}

func (s *stream) stop() {
	s.flush()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer = nil
	s.cancel()
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Time{})
}
