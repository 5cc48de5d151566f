package terminal

import (
	"os"
	"sync/atomic"
)

// Output is standard output. It remembers a write that has failed, so that no command can end well with its output lost.
type Output struct {
	File *os.File

	failure atomic.Pointer[error]
}

func (o *Output) Write(p []byte) (int, error) {
	n, err := o.File.Write(p)
	if err != nil {
		o.failure.CompareAndSwap(nil, &err)
	}
	return n, err
}

// Err returns the first write's error, if one has failed.
func (o *Output) Err() error {
	if failure := o.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
