package conformance

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

const (
	strayID      = "stray-request" // of the request that the CLI never made
	lastWords    = "the last words of the CLI"
	statusKilled = 128 + 9
)

// A tamper stands between the adapter and its CLI's processes, to make a real
// CLI do what it seldom does. It is safe for concurrent use.
type tamper struct {
	pending atomic.Pointer[string]
	newest  atomic.Pointer[tampered]
	sawRPC  atomic.Bool            // the adapter has written a JSON-RPC request
	reply   atomic.Pointer[[]byte] // the adapter's, to strayID
}

func (t *tamper) wrap(process client.Process) client.Process {
	wrapped := &tampered{Process: process, tamper: t}
	t.newest.Store(wrapped)
	return wrapped
}

// inject puts lines before the CLI's next JSON line. It returns those that
// were still waiting, which it replaces.
func (t *tamper) inject(lines string) (unsent string) {
	if old := t.pending.Swap(&lines); old != nil {
		return *old
	}
	return ""
}

// sever stops the CLI and drops the rest of its output, as SIGKILL would. A read then returns the error ending.
func (t *tamper) sever(ending error) {
	if process := t.newest.Load(); process != nil {
		process.ending.Store(&ending)
		process.Stop()
	}
}

type tampered struct {
	client.Process
	tamper  *tamper
	ending  atomic.Pointer[error]
	backlog strings.Reader
	midLine bool
}

func (p *tampered) Read(buffer []byte) (int, error) {
	if p.backlog.Len() > 0 {
		return p.backlog.Read(buffer)
	}
	n, err := p.Process.Read(buffer)
	if ending := p.ending.Load(); ending != nil {
		_, _ = io.Copy(io.Discard, p.Process) // or a full pipe could hold it up
		return 0, *ending
	}
	if n == 0 || err != nil {
		return n, err
	}
	opensRecord := !p.midLine && buffer[0] == '{'
	p.midLine = buffer[n-1] != '\n'
	if opensRecord {
		if lines := p.tamper.inject(""); lines != "" {
			p.backlog.Reset(lines + string(buffer[:n]))
			return p.backlog.Read(buffer)
		}
	}
	return n, nil
}

// Write keeps the reply to strayID from the CLI.
func (p *tampered) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		var message struct {
			ID     any
			Method string
		}
		_ = json.Unmarshal(line, &message) // what is not JSON passes as it is
		if message.ID == strayID {
			p.tamper.reply.Store(new(bytes.Clone(line)))
			continue
		}
		if message.ID != nil && message.Method != "" {
			p.tamper.sawRPC.Store(true)
		}
		if _, err := p.Process.Write(line); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (p *tampered) Exit() plugin.Exit {
	if p.ending.Load() != nil {
		return plugin.Exit{Status: statusKilled, Stderr: lastWords}
	}
	return p.Process.Exit()
}

// A mute stands in for a CLI that takes all input and never writes.
type mute struct {
	mu    sync.Mutex
	input []string // arguments and writes
}

func (m *mute) hear(texts ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.input = append(m.input, texts...)
}

func (m *mute) heard() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.input)
}

func (m *mute) start(argv []string) client.Process {
	m.hear(argv...)
	done := make(chan struct{})
	return &muteProcess{mute: m, done: done, stop: sync.OnceFunc(func() { close(done) })}
}

type muteProcess struct {
	*mute
	done <-chan struct{}
	stop func()
}

func (p *muteProcess) Read([]byte) (int, error) {
	<-p.done
	return 0, io.EOF
}

func (p *muteProcess) Write(data []byte) (int, error) {
	p.hear(string(data))
	return len(data), nil
}

func (p *muteProcess) Stop()                 { p.stop() }
func (p *muteProcess) Done() <-chan struct{} { return p.done }
func (*muteProcess) Exit() plugin.Exit       { return plugin.Exit{Status: statusKilled} }
func (*muteProcess) CloseInput() error       { return nil }
func (*muteProcess) Close() error            { return nil }
