package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
)

// serverPatience allows for a server that is downloaded as it starts.
const serverPatience = 2 * time.Minute

// relayServers connects the user's MCP servers for as long as the CLI runs. It goes on without one that does not start.
func (s *Session) relayServers(ctx context.Context, spec *plugin.Spec) error {
	for _, server := range s.agent.Servers {
		relay, err := s.connectServer(ctx, server)
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("it gave no answer in time: %w", err)
		}
		if err != nil {
			s.tellOfServer(server.Name, plugin.ServerNotice(server.Name, err.Error(), "Mend it under `mcp` in hmz's settings."))
			continue
		}
		offered, err := s.serveMCP(server.Name, relay)
		s.releases, spec.MCP = append(s.releases, func() { relay.Close() }), append(spec.MCP, offered)
		if err != nil {
			return err
		}
	}
	return nil
}

// takeServerNotices tells of the servers that the CLI could not start, and returns the other events.
// Such a notice may quote a server's 429, which must not pass for the model's.
func (s *Session) takeServerNotices(reported []plugin.Event) []plugin.Event {
	return slices.DeleteFunc(reported, func(e plugin.Event) bool {
		name, failed := e.FailedServer()
		if failed {
			s.tellOfServer(name, e)
		}
		return failed
	})
}

// tellOfServer passes on the first notice about a server, however often the CLI is started.
func (s *Session) tellOfServer(name string, notice plugin.Event) {
	if _, told := s.unstarted.LoadOrStore(name, true); !told {
		s.notice(notice.Text)
		s.notify(notice.Text)
	}
}

// connectServer starts a command in a fence of its own with the role's grant,
// since the model steers it.
func (s *Session) connectServer(ctx context.Context, server toolserver.Server) (toolserver.Relay, error) {
	defer s.pauseWatchdog()()
	ctx, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	if server.URL != "" {
		return server.Dial(ctx)
	}
	said := &machine.Excerpt{Tail: searchedStderr}
	command := machine.Command{Argv: server.Command, Dir: s.env.Dir, Env: slices.Concat(s.env.Vars, server.Vars), Stderr: said}
	if err := s.env.Confine(&command, s.env.Request()); err != nil {
		return toolserver.Relay{}, err
	}
	watch := s.env.Watch(s.env.Machine, &command)
	process, err := s.env.Machine.Start(ctx, command)
	if err != nil {
		return toolserver.Relay{}, err
	}
	s.servers = append(s.servers, process)
	streams := serverProcess{process}
	relay, err := toolserver.Join(ctx, streams)
	if err != nil {
		streams.Close()
		words := lastWords(said)
		words += "\n" + watch.Explain(ctx, words, scope.VarFlag+" ")
		err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(words))
	}
	return relay, err
}

type serverProcess struct{ machine.Process }

func (p serverProcess) Close() error {
	p.Stop()
	<-p.Done()
	return p.Process.Close()
}
