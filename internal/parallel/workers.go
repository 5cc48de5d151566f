package parallel

import (
	"runtime"
	"sync/atomic"
)

// Workers share a series of steps that each take a fraction of a millisecond. They stay
// awake between steps, since waking a thread can take as long as a whole step.
type Workers struct {
	count   int
	current atomic.Pointer[step]
	stopped atomic.Bool
}

type step struct {
	do    func(from, to int)
	items int
	parts int64
	// taken and finished count parts.
	taken, finished atomic.Int64
}

// StartWorkers returns so many workers, of which the caller is one. They keep their cores busy until Stop is called.
func StartWorkers(count int) *Workers {
	w := &Workers{count: count}
	w.current.Store(new(step))
	for range count - 1 {
		go func() {
			for !w.stopped.Load() {
				w.current.Load().work()
				runtime.Gosched()
			}
		}()
	}
	return w
}

// Stop ends the workers.
func (w *Workers) Stop() { w.stopped.Store(true) }

// Ranges calls do for ranges that together cover 0 up to n, and returns when all have ended.
// The caller takes any range that nobody else has, so a busy processor slows it little.
func (w *Workers) Ranges(n int, do func(from, to int)) {
	if w.count == 1 {
		do(0, n)
		return
	}
	s := &step{do: do, items: n, parts: int64(w.count)}
	w.current.Store(s)
	s.work()
	for s.finished.Load() < s.parts {
		runtime.Gosched()
	}
}

func (s *step) work() {
	for s.taken.Load() < s.parts {
		part := s.taken.Add(1) - 1
		if part < s.parts {
			s.do(int(part)*s.items/int(s.parts), int(part+1)*s.items/int(s.parts))
			s.finished.Add(1)
		}
	}
}
