package supervisor

import (
	"sync"

	"github.com/usher/usher/supervisor/turn"
)

// lanes puts the events of agents that run at once in order. The first open
// lane is passed straight on, and the others wait for their turn.
type lanes struct {
	mu      sync.Mutex
	emit    func(turn.Event)
	waiting []*lane
}

type lane struct {
	*lanes
	held   []turn.Event
	closed bool
}

func newLanes(emit func(turn.Event)) *lanes { return &lanes{emit: emit} }

func (l *lanes) open() *lane {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, &lane{lanes: l})
	return l.waiting[len(l.waiting)-1]
}

func (l *lane) send(e turn.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = append(l.held, e)
	l.flush()
}

func (l *lane) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.flush()
}

func (l *lanes) flush() {
	for ; len(l.waiting) > 0; l.waiting = l.waiting[1:] {
		first := l.waiting[0]
		for _, e := range first.held {
			l.emit(e)
		}
		if first.held = first.held[:0]; !first.closed {
			return
		}
	}
}
