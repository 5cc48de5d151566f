//go:build unix

// Package tether starts programs that cannot outlive this one, even if it is killed.
package tether

import (
	"os"
	"os/exec"
	"syscall"
)

// watched runs the program beside a watcher that waits for a pipe to close, which
// the kernel does even if we are killed, and then ends the process group.
const watched = `(read _ <&3; kill -KILL 0) </dev/null >/dev/null 2>&1 & exec "$0" "$@" 3<&-`

// Start starts cmd. Stop ends it and all its children.
func Start(cmd *exec.Cmd) (stop func(), err error) {
	if cmd.Err != nil {
		return nil, cmd.Err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.Args = append([]string{"/bin/sh", "-c", watched, cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // which also keeps Ctrl-C from it
	if err := cmd.Start(); err != nil {
		_ = ours.Close()
		return nil, err
	}
	return func() { _ = ours.Close() }, nil
}
