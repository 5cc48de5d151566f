package cmd

import (
	"errors"
	"sync"

	"github.com/usher/usher/supervisor"
)

// teamFiles keeps a supervisor's team as its files are. It is safe for concurrent use.
type teamFiles struct {
	app        *app
	supervisor *supervisor.Supervisor

	mu sync.Mutex
	// stamp is how the files stood when they were last read, and fault is why that failed, if it did.
	stamp string
	fault error
}

func (a *app) watchTeam(s *supervisor.Supervisor) *teamFiles {
	return &teamFiles{app: a, supervisor: s, stamp: s.Team().Stamp()}
}

// refresh reads the files again if they have changed. With a fault in them the supervisor keeps its team.
func (f *teamFiles) refresh() (changed bool, fault error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.supervisor.Team()
	stamp := old.Stamp()
	if stamp == f.stamp {
		return false, f.fault
	}
	f.stamp = stamp
	team, err := f.app.loadTeam(old.Dir)
	if err == nil && !f.app.trusts(team) {
		err = errors.New("it would now run or read something that you have not allowed; start usher again to see what")
	}
	if err == nil {
		err = f.supervisor.SetTeam(team)
	}
	f.fault = err
	if err == nil {
		f.stamp = team.Stamp()
		f.supervisor.Prepare()
	}
	return true, err
}
