package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"hmz.local/plugins/scripted/internal/agent"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A session is one conversation, held by one process of the CLI.
type session struct {
	host    plugin.Host
	process plugin.Process
	output  chan agent.Message // closed when the CLI has no more to say
	ended   error              // why; set before output is closed

	mu      sync.Mutex // guards the fields below, which Turn and Steer share
	running bool       // a turn is open to steering
	unheard int        // steers that the CLI has not yet taken
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	spare, err := spareScript(ctx, host, spec.Model)
	if err != nil {
		return nil, err
	}
	process, err := host.Start(ctx, command(spec, spare))
	if err != nil {
		return nil, err
	}
	s := &session{host: host, process: process, output: make(chan agent.Message)}
	go s.read(ctx)

	if err := spec.SetUp(ctx, "its start", s.awaitReady); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *session) awaitReady(ctx context.Context) error {
	select {
	case first, ok := <-s.output:
		if !ok {
			return s.ended
		}
		if first.Type != agent.Ready {
			return failureOf(first)
		}
		s.host.Identify(first.Text)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read decodes the CLI's output for as long as the session lasts.
func (s *session) read(ctx context.Context) {
	defer close(s.output)
	for line, err := range plugin.Lines(s.process) {
		if err != nil {
			s.process.Stop()
			s.ended = err
			return
		}
		message, err := decode(line)
		if err != nil {
			continue // CLIs print warnings between their records
		}
		select {
		case s.output <- message:
		case <-ctx.Done():
			s.ended = ctx.Err()
			return
		}
	}
	s.ended = s.process.Wait().Failure(manifest.Program)
}

func decode(line []byte) (agent.Message, error) {
	var decoded struct {
		agent.Message
		Text plugin.LongText `json:"text"`
	}
	err := json.Unmarshal(line, &decoded)
	decoded.Message.Text = string(decoded.Text)
	return decoded.Message, err
}

// send drops the error of a write: the CLI has died then, and read says why.
func (s *session) send(kind agent.Type, text string) {
	_ = plugin.WriteJSON(s.process, agent.Message{Type: kind, Text: text})
}

// Turn sends the prompt and relays what the CLI does until the turn is over.
func (s *session) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	s.begin(turn.Prompt)
	var end agent.Message
	cancelled := ctx.Done()
	for end.Type == "" || !s.finish() {
		select {
		case <-cancelled:
			// Read on to the turn's end, so that the next turn starts clean.
			s.send(agent.Interrupt, "")
			cancelled = nil
		case message, ok := <-s.output:
			switch {
			case !ok:
				return plugin.Answer{}, s.ended
			case message.Type == agent.Done || message.Type == agent.Failed:
				end = message
			default:
				s.relay(ctx, message)
			}
		}
	}

	s.host.Spend(plugin.Usage{Model: agent.Model, Input: end.Input, Output: end.Tokens, Cost: end.Cost})
	if end.Type == agent.Failed {
		return plugin.Answer{}, failureOf(end)
	}
	return plugin.Answer{Text: end.Text}, nil
}

// relay passes one message on to the host. It ignores types that it does not
// know, as a later release of a CLI may add some.
func (s *session) relay(ctx context.Context, message agent.Message) {
	switch message.Type {
	case agent.Said:
		s.host.Emit(plugin.Event{Kind: plugin.Text, Text: message.Text})
	case agent.Used:
		s.host.Emit(plugin.Event{Kind: plugin.Tool, Text: message.Text})
	case agent.Took:
		s.mu.Lock()
		s.unheard--
		s.mu.Unlock()
		s.host.Emit(plugin.Event{Kind: plugin.Took, Text: message.Text})
	case agent.Raised:
		switch verdict := s.host.Hook(ctx, *message.Hook); {
		case ctx.Err() != nil:
			s.send(agent.Interrupt, "")
		case verdict.Block:
			s.send(agent.Answer, "blocked: "+verdict.Reason)
		default:
			s.send(agent.Answer, "")
		}
	case agent.Asked:
		if answer, err := s.host.Ask(ctx, plugin.Question{Text: message.Text}); err != nil {
			s.send(agent.Interrupt, "")
		} else {
			s.send(agent.Answer, answer)
		}
	}
}

// Steer speaks into the running turn.
func (s *session) Steer(_ context.Context, text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.running {
		return errors.New("no turn is running")
	}
	s.unheard++
	s.send(agent.Steer, text)
	return nil
}

func (s *session) begin(prompt string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = true
	s.send(agent.Prompt, prompt)
}

// finish closes the turn to steering, and reports whether every steer was taken.
func (s *session) finish() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = false
	return s.unheard == 0
}

// failureOf gives a failure its kind. This CLI names the kind itself; for one
// that does not, there is failure.Classify.
func failureOf(message agent.Message) error {
	return failure.New(failure.Kind(message.Kind), "%s", message.Text)
}

// command says how to start the CLI. The script's path stands where a model's name would.
func command(spec plugin.Spec, spare string) plugin.Command {
	args := []string{"agent"}
	if spec.Model != "" {
		args = append(args, "--script", spec.Model)
	}
	if spare != "" {
		args = append(args, "--spare", spare)
	}
	if spec.Resume != "" {
		args = append(args, "--resume", spec.Resume)
	}
	if spec.Fork {
		args = append(args, "--fork")
	}
	var hooks []string
	for _, moment := range spec.Hooks {
		hooks = append(hooks, string(moment))
	}
	if hooks != nil {
		args = append(args, "--hooks", strings.Join(hooks, ","))
	}
	env := map[string]string{}
	if spec.Endpoint.URL != "" {
		env[agent.URLVar], env[agent.KeyVar] = spec.Endpoint.URL, spec.Endpoint.Token
	}
	if len(spec.MCP) > 0 {
		servers, _ := json.Marshal(spec.MCP) // strings
		env[agent.ServersVar] = string(servers)
	}
	return plugin.Command{Args: args, Env: env}
}

// spareScript gives the CLI a copy of a script that is named by its absolute path, and returns
// where; "" for any other. In a worktree, that path does not lead to the user's untracked file.
func spareScript(ctx context.Context, host plugin.Host, path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", nil
	}
	script, err := os.ReadFile(path)
	if err != nil {
		return "", nil //nolint:nilerr // it may be on the CLI's machine, and if not the CLI says so
	}
	return host.WriteScratch(ctx, "script.yaml", script)
}
