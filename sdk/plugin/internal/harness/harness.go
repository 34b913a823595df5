// Package harness is a small host that records what an adapter reports. It is
// apart from plugintest so that hmz can link it without package testing.
package harness

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

// A Config says which adapter to drive, and on what.
type Config struct {
	Adapter string   // the adapter's binary
	Program string   // the CLI, or a stand-in for it
	Env     []string // the CLI's whole environment
	Spec    plugin.Spec
	// Sessions are the manifest's, for an adapter that reads its CLI's logs.
	Sessions []string
	// Answer plays the person. Nil is nobody.
	Answer func(plugin.Question) string
	Hook   func(plugin.Hook) plugin.Verdict // nil allows all
	// Start runs the CLI. Nil is [StartProcess].
	Start func(argv []string, dir string, env []string) (client.Process, error)
}

// A Session is one conversation on an adapter process of its own.
type Session struct {
	adapter *client.Adapter
	session *client.Session
	host    *recorder
	stop    func() // ends the hook server
	close   sync.Once
}

// Open launches the adapter and opens a session.
func Open(ctx context.Context, config Config) (*Session, error) {
	if config.Start == nil {
		config.Start = StartProcess
	}
	adapter, err := client.Launch(ctx, config.Adapter, os.TempDir())
	if err != nil {
		return nil, err
	}
	files := &client.Files{Home: config.Spec.Home, Sessions: config.Sessions, Prefix: "hmz-test-"}
	files.Own(config.Spec.Resume)
	host := &recorder{config: config, Files: files, changed: make(chan struct{})}
	stop := func() {}
	if len(config.Spec.Hooks) > 0 {
		if config.Spec.HookServer, stop, err = ServeMCP(ctx, client.HookServerName, client.HookHandler(host)); err != nil {
			adapter.Close()
			return nil, err
		}
	}
	session, err := adapter.Open(config.Spec, host)
	if err != nil {
		stop()
		adapter.Close()
		return nil, err
	}
	return &Session{adapter: adapter, session: session, host: host, stop: stop}, nil
}

// A Result is all that the adapter reported of one turn.
type Result struct {
	Answer plugin.Answer
	Err    error
	Usage  []plugin.Usage
	Events []plugin.Event
}

// Turn runs one turn. Ending ctx interrupts it.
func (s *Session) Turn(ctx context.Context, turn plugin.Turn) Result {
	var result Result
	result.Answer, result.Err = s.session.Turn(ctx, turn)
	s.host.update(func() {
		result.Usage, result.Events = s.host.usage, s.host.events
		s.host.usage, s.host.events = nil, nil
	})
	return result
}

// Steer speaks into the running turn.
func (s *Session) Steer(ctx context.Context, text string) error { return s.session.Steer(ctx, text) }

// Usable reports whether a host would give this session another turn, rather
// than resume it in a new one.
func (s *Session) Usable() bool { return s.session.Usable() }

// ID returns the conversation's id, or "" if the adapter has given none.
func (s *Session) ID() (id string) {
	s.host.update(func() { id = s.host.id })
	return id
}

// Trace returns the spans of the conversation's logs so far, and how many lines were skipped.
func (s *Session) Trace(ctx context.Context) (spans []plugin.Span, skipped int, err error) {
	skipped, err = s.adapter.Trace(ctx, s.host.Home, s.ID(), func(span plugin.Span) { spans = append(spans, span) })
	return spans, skipped, err
}

// Starts returns the commands that the adapter has asked for.
func (s *Session) Starts() (starts []plugin.Command) {
	s.host.update(func() { starts = slices.Clone(s.host.starts) })
	return starts
}

// WaitFor returns once the running turn has emitted an event of this kind.
func (s *Session) WaitFor(ctx context.Context, kind plugin.EventKind) error {
	for {
		s.host.mu.Lock()
		changed := s.host.changed
		seen := slices.ContainsFunc(s.host.events, func(event plugin.Event) bool { return event.Kind == kind })
		s.host.mu.Unlock()
		if seen {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close ends the session, its CLI and the adapter.
func (s *Session) Close() {
	s.close.Do(func() {
		s.session.Close()
		s.adapter.Close()
		s.stop()
		s.host.RemoveScratch()
	})
}

// A recorder is a client.Host that keeps what it is told.
type recorder struct {
	config Config
	*client.Files

	mu      sync.Mutex    // guards the fields below
	changed chan struct{} // closed and replaced at each update
	id      string
	starts  []plugin.Command
	events  []plugin.Event
	usage   []plugin.Usage
}

func (r *recorder) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *recorder) Start(_ context.Context, command plugin.Command) (client.Process, error) {
	r.update(func() { r.starts = append(r.starts, command) })
	env := slices.Concat([]string{"PWD=" + r.config.Spec.Workdir}, r.config.Env)
	for name, value := range command.Env {
		env = append(env, name+"="+value)
	}
	argv, err := r.Redirect(slices.Concat([]string{r.config.Program}, command.Args), command.Output)
	if err != nil {
		return nil, err
	}
	return r.config.Start(argv, r.config.Spec.Workdir, env)
}

func (r *recorder) Ask(_ context.Context, question plugin.Question) (string, error) {
	if r.config.Answer == nil {
		return "", nil
	}
	return r.config.Answer(question), nil
}

func (r *recorder) Hook(_ context.Context, hook plugin.Hook) (plugin.Verdict, error) {
	if r.config.Hook == nil {
		return plugin.Verdict{}, nil
	}
	return r.config.Hook(hook), nil
}

func (r *recorder) Identify(id string) {
	r.Own(id)
	r.update(func() { r.id = id })
}

func (r *recorder) Emit(events []plugin.Event) {
	r.update(func() { r.events = append(r.events, events...) })
}
func (r *recorder) Spend(usage []plugin.Usage) { r.update(func() { r.usage = usage }) }
func (*recorder) Ready(context.Context) error  { return nil }
func (*recorder) Quota(plugin.Quota)           {}

// ServeMCP puts handler on the loopback, behind a token, as hmz's gateway would.
func ServeMCP(ctx context.Context, name string, handler http.Handler) (_ plugin.MCPServer, stop func(), _ error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return plugin.MCPServer{}, nil, err
	}
	token := "mcp-" + rand.Text()
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }() // ends with stop
	return plugin.MCPServer{Name: name, URL: "http://" + listener.Addr().String() + "/mcp", Token: token}, func() { _ = server.Close() }, nil
}
