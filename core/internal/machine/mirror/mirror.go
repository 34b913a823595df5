// Package mirror keeps a folder on a CLI's machine equal to the workdir on another machine, the target.
// The two sides are compared with the base, which is how each name was when they last agreed.
package mirror

import (
	"context"
	"encoding/gob"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// closeTimeout is how long the near end gets to save its base or remove its folder.
const closeTimeout = 30 * time.Second

// A Config says what to mirror, and where.
type Config struct {
	// Target names the machine and the workdir, for the record.
	Target string
	// Dir is the mirror's path on the near machine. If empty, it is
	// envs/mirrors/anchored/<digest of Target> in hmz's home there, or a numbered
	// sibling while another run holds that.
	Dir string
	// Force takes a folder that has files and is not this target's mirror.
	Force bool
	// Near and Far start hmz itself with args. Far starts it in the workdir,
	// inside the agent's fence. Near needs HOME, HUMANIZE_HOME and HUMANIZE_SHADOWS.
	Near, Far func(ctx context.Context, args []string) (machine.Process, error)
}

// A Mirror is an open mirror. It is safe for concurrent use.
type Mirror struct {
	dir       string
	near, far machine.Process
	session   *yamux.Session
	carrying  sync.WaitGroup
	dropped   atomic.Bool
	closing   sync.Once
}

// Open starts both ends and makes the folders equal.
func Open(ctx context.Context, config Config) (*Mirror, error) {
	near, err := config.Near(ctx, invocation("near"))
	if err != nil {
		return nil, err
	}
	far, err := config.Far(ctx, invocation("far"))
	if err != nil {
		end(near)
		return nil, err
	}
	m := &Mirror{near: near, far: far, session: multiplex(yamux.Client, pipes{near, near, near.CloseInput})}
	splice, err := m.session.Open()
	if err != nil {
		m.stop()
		return nil, gone("near")
	}
	// Either copy fails when an end goes, and then the next call says so.
	m.carrying.Go(func() {
		_, _ = io.Copy(far, splice)
		_ = far.CloseInput()
	})
	m.carrying.Go(func() {
		_, _ = io.Copy(splice, far)
		splice.Close()
	})
	opened, err := m.call(ctx, call{Verb: verbOpen, Target: config.Target, Dir: config.Dir, Force: config.Force})
	if err != nil {
		m.Close(false)
		return nil, err
	}
	m.dir = opened.Dir
	return m, nil
}

// Dir is the mirror's path on the near machine, without symbolic links.
func (m *Mirror) Dir() string { return m.dir }

// Sync carries changes both ways. With full, it looks at every file instead of
// trusting the kernel's reports. It may return notices with an error, whose
// kind is [failure.Dropped] if an end has gone.
func (m *Mirror) Sync(ctx context.Context, full bool) (notices []string, err error) {
	synced, err := m.call(ctx, call{Verb: verbSync, Full: full})
	return synced.Notices, err
}

// Broken reports whether an end has gone. Such a mirror can only be closed.
func (m *Mirror) Broken() bool {
	select {
	case <-m.near.Done():
	case <-m.far.Done():
	default:
		return m.dropped.Load()
	}
	return true
}

// Sweep calls [machine.Process.Sweep] on the far end, which writes the workdir inside the agent's fence.
func (m *Mirror) Sweep() bool { return m.far.Sweep() }

// Close stops both ends, without a last Sync. With discard it removes the
// folder, unless that holds unsent edits.
func (m *Mirror) Close(discard bool) {
	m.closing.Do(func() {
		m.far.Stop() // this ends any Sync that is under way
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_, _ = m.call(ctx, call{Verb: verbClose, Discard: discard}) // if this fails, the next Open repairs what is left
		m.stop()
	})
}

func (m *Mirror) stop() {
	m.dropped.Store(true)
	m.far.Stop()
	end(m.near)
	end(m.far)
	m.session.Close()
	m.carrying.Wait()
}

func end(process machine.Process) {
	process.Stop()
	<-process.Done()
	process.Close()
}

// call sends a call to the near end. Each call has a stream of its own, so that an abandoned one does
// not confuse the others.
func (m *Mirror) call(ctx context.Context, c call) (answer, error) {
	var a answer
	stream, err := m.session.Open()
	if err == nil {
		defer stream.Close()
		defer context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })()
		if err = gob.NewEncoder(stream).Encode(c); err == nil {
			err = gob.NewDecoder(stream).Decode(&a)
		}
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return answer{}, context.Cause(ctx)
	case err != nil:
		a.Failure = gone("near")
	case a.Failure == nil:
		return a, nil
	}
	if a.Failure.Kind == failure.Dropped {
		m.dropped.Store(true)
	}
	return a, a.Failure
}

func gone(end string) *failure.Error {
	return failure.New(failure.Dropped, "the mirror lost its %s end; edits that had not crossed stay in the mirror and are sent when it is next opened", end)
}

// An end takes over in init, so that any program that embeds hmz can be one.
func init() {
	var serve func(*yamux.Session)
	switch {
	case len(os.Args) != 4:
		return
	case slices.Equal(os.Args[1:], invocation("near")):
		serve = serveNear
	case slices.Equal(os.Args[1:], invocation("far")):
		serve = serveFar
	default:
		return
	}
	serve(multiplex(yamux.Server, pipes{os.Stdin, os.Stdout, os.Stdout.Close}))
	os.Exit(0)
}

func invocation(end string) []string { return []string{"internal", "mirror", end} }

type pipes struct {
	io.Reader
	io.Writer
	close func() error
}

func (p pipes) Close() error { return p.close() }

func multiplex(side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error), conn io.ReadWriteCloser) *yamux.Session {
	config := yamux.DefaultConfig()
	// No keep-alives or timeouts are needed here, since the links underneath notice a dead machine.
	config.EnableKeepAlive = false
	config.StreamOpenTimeout = 0
	config.ConnectionWriteTimeout = time.Hour
	config.MaxStreamWindowSize = 4 << 20
	config.LogOutput = io.Discard
	session, _ := side(conn, config) // fails only for a bad config
	return session
}
