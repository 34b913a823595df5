package conformance

import (
	"io"
	"slices"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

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
