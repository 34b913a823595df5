package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/scope"
	"hmz.local/core/internal/toolserver"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// serverPatience allows for a server that is downloaded as it starts.
const serverPatience = 2 * time.Minute

// relayServers connects the user's MCP servers for as long as the CLI runs.
func (s *Session) relayServers(ctx context.Context, spec *plugin.Spec) error {
	for _, server := range s.agent.Servers {
		relay, err := s.connectServer(ctx, server)
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return failure.New(failure.Missing, "the MCP server %s of role %s does not answer: %v; mend it in the settings", server.Name, s.agent.Role, err)
		}
		offered, err := s.serveMCP(server.Name, relay)
		s.releases, spec.MCP = append(s.releases, func() { relay.Close() }), append(spec.MCP, offered)
		if err != nil {
			return err
		}
	}
	return nil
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
		words := strings.TrimSpace(err.Error() + "\n" + lastWords(said))
		words += "\n" + watch.Explain(ctx, words, scope.VarFlag+" ")
		err = failure.New(failure.Missing, "%s", strings.TrimSpace(words))
	}
	return relay, err
}

type serverProcess struct{ machine.Process }

func (p serverProcess) Close() error {
	p.Stop()
	<-p.Done()
	return p.Process.Close()
}
