package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/usher/usher/internal/crash"
)

// batchTime is how long a transaction goes on taking further writes.
const batchTime = 10 * time.Millisecond

// batcher puts the writes that are waiting for SQLite into one transaction, so that they share one wait for the disk.
// It takes one write from each user in turn, so that nobody's writes wait behind all of another user's.
//
// PostgreSQL has none, since transactions that each lock several sessions would deadlock.
type batcher struct {
	store *Store

	mu sync.Mutex
	// users have writes in waiting, and are in the order of their turns.
	users   []string
	waiting map[string][]*batchedWrite
	running bool
}

type batchedWrite struct {
	ctx context.Context
	do  func(db) error
	// err may be read once done is closed.
	err  error
	done chan struct{}
}

// write is [Store.write] in a transaction that others may share. It may call do again, if that transaction fails.
func (b *batcher) write(ctx context.Context, user string, do func(db) error) error {
	w := &batchedWrite{ctx: ctx, do: do, done: make(chan struct{})}
	b.add(user, w)
	select {
	case <-w.done:
	case <-ctx.Done():
		if b.withdraw(user, w) {
			return ctx.Err()
		}
		<-w.done // it has begun, and its caller must know whether it is stored
	}
	return w.err
}

func (b *batcher) add(user string, w *batchedWrite) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting[user]) == 0 {
		b.users = append(b.users, user)
	}
	b.waiting[user] = append(b.waiting[user], w)
	if !b.running {
		b.running = true
		go b.run()
	}
}

// withdraw takes a write out of the queue, and reports whether it was still there.
func (b *batcher) withdraw(user string, w *batchedWrite) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.Index(b.waiting[user], w)
	if at < 0 {
		return false
	}
	b.waiting[user] = slices.Delete(b.waiting[user], at, at+1)
	if len(b.waiting[user]) == 0 {
		delete(b.waiting, user)
		b.users = slices.DeleteFunc(b.users, func(other string) bool { return other == user })
	}
	return true
}

// next takes the write whose turn it is out of the queue, or returns nil.
func (b *batcher) next() *batchedWrite {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.users) == 0 {
		return nil
	}
	user := b.users[0]
	b.users = b.users[1:]
	writes := b.waiting[user]
	if len(writes) == 1 {
		delete(b.waiting, user)
	} else {
		b.waiting[user] = writes[1:]
		b.users = append(b.users, user)
	}
	return writes[0]
}

// run commits batches until no write is waiting.
func (b *batcher) run() {
	for !b.stopIfIdle() {
		if first := b.next(); first != nil {
			b.commit(first)
		}
	}
}

func (b *batcher) stopIfIdle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running = len(b.users) > 0
	return !b.running
}

// commit runs a write, and those that come after it in time, in one transaction.
func (b *batcher) commit(first *batchedWrite) {
	batch := []*batchedWrite{first}
	err := b.store.write(context.Background(), func(d db) error {
		began := time.Now()
		if err := first.runOn(d); err != nil {
			return err
		}
		for time.Since(began) < batchTime {
			w := b.next()
			if w == nil {
				break
			}
			batch = append(batch, w)
			if err := w.runAfterSavepoint(d); err != nil {
				return err
			}
		}
		return nil
	})
	for _, w := range batch {
		switch {
		case err != nil && len(batch) == 1:
			w.err = err
		case err != nil: // one write may have failed them all, such as one that the disk has no room for
			w.err = b.store.write(context.Background(), w.runOn)
		}
		close(w.done)
	}
}

func (w *batchedWrite) runOn(d db) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	return crash.Guard("a write", func() error { return w.do(d) })
}

// runAfterSavepoint undoes the write alone if it fails. Its error is that of the transaction, and not the write's.
func (w *batchedWrite) runAfterSavepoint(d db) error {
	if err := d.exec(`SAVEPOINT write`); err != nil {
		return err
	}
	w.err = w.runOn(d)
	if w.err != nil {
		return errors.Join(d.exec(`ROLLBACK TO write`), d.exec(`RELEASE write`))
	}
	return d.exec(`RELEASE write`)
}
