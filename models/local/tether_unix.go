//go:build unix

package local

import (
	"os"
	"os/exec"
	"syscall"
)

// tether runs Ollama beside a watcher that waits for its input to close, which
// the kernel does even if we are killed, and then ends the process group.
const tether = `exec 3<&0; (read _ <&3; kill -KILL 0) & exec "$0" serve 3<&- </dev/null`

// startTethered starts "program serve" so that neither it nor its children outlive us.
func startTethered(program string, env []string, log *os.File) (wait, stop func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", tether, program)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // which also keeps Ctrl-C from it
	line, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	return func() { _ = cmd.Wait() }, func() { _ = line.Close() }, cmd.Start()
}
