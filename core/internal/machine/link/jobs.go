package link

import (
	"context"

	"hmz.local/core/internal/machine"
)

// A jobsCall asks for the background jobs of a running process.
type jobsCall struct{ ID int64 }

func (c jobsCall) serve(s *server, _ *conn) (any, error) {
	process, running := s.processes.Load(c.ID)
	if !running {
		return []string{}, nil
	}
	return process.(machine.Process).Jobs(), nil
}

func (p *process) Jobs() (names []string) {
	_ = p.link.ask(context.Background(), jobsCall{p.id}, &names) // a lost process has none
	return names
}
