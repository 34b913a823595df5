// Package mirror keeps a folder on a CLI's machine equal to the workdir on another machine, the target.
// The two sides are compared with the base, which is how each name was when they last agreed.
//
// Changes cross both ways before and after each command. The target's end runs inside the agent's fence, and no
// name or link leads out of either folder.
//
// # What crosses
//
//   - A file crosses whole, and replaces the old one in one step. A change of mode alone sends no content. A rename
//     is a removal and a new file. A file sent to the target gets the target's time, so builds there do not depend
//     on the two clocks.
//   - A folder crosses with its mode, but its owner may always enter and write the copy. A symbolic link crosses as
//     its text, and is never followed. A .git folder is mirrored as an empty, read-only one.
//   - Sockets, pipes, devices, owners, ACLs, extended attributes, setuid bits and hard links do not cross. A file of
//     the target's that an edit replaces keeps its owner, ACLs and attributes as far as hmz may set them.
//   - On a file system that ignores letter case, only one of two names that differ just in case is mirrored.
//
// inotify names what has changed, so the cost of a command does not grow with the tree. Every file is looked at
// instead on macOS, when the kernel's queue overflows or its watches are used up, and at a full sync, as when the
// mirror opens. Only a full sync finds a write through another hard link, or from another node of a network file system.
//
// # Large files
//
// On Linux a file over 1 MiB is at first a sparse placeholder of the real size, held under a lease (F_SETLEASE).
// Opening it waits while hmz fetches the content; with O_NONBLOCK it gives EWOULDBLOCK until then. Without leases, or
// past 4,096 placeholders, files cross at once. If a fetch fails or takes over 35 s, the file holds one line that says
// so until the next sync. That line is never sent over the real file: an edit of it counts as a conflict.
// Placeholders are removed when the mirror closes.
//
// # Conflicts and faults
//
//   - If a name changes on both sides, the target's version wins, and the mirror's is kept on both sides as
//     NAME.hmz-conflict-XXXX. If one side removes what the other changes, the change stays.
//   - A read or write that is denied gives one notice, and is not tried again until the file changes or the mirror
//     is reopened. Any other fault is an error, and the edit is tried again at the next sync.
//   - After a lost link or a kill the folder stays, and its edits are sent when it is next opened. Removals that had
//     not crossed are undone. If the mirror's folder is removed or replaced, nothing is removed on the target.
//   - A folder that has files and is not this target's mirror is refused, unless [Config.Force] merges it in. So is
//     one that is the workdir, or holds it. A mirror inside the workdir is left out of itself.
//
// # Files
//
// S is $HUMANIZE_SHADOWS, or else ~/.cache/humanize/shadows, on the CLI's machine. ID is the first 16 hex digits of
// the SHA-256 of the mirror's path.
//
//	S/ID.json               the record: shadow (the path), target, and inode (of the folder)
//	S/ID.lock               held while the mirror is open
//	S/ID.base               the base
//	.hmz-part-XXXXXXXXXXXX  a file on its way, on either side; one left by a kill is removed after an hour
//
// # Why not FUSE
//
// A FUSE view needs /dev/fuse or macFUSE. To be exact it may cache nothing, so each open, read and listing is a round
// trip. It is quicker than a mirror for one edit and a command, and far slower for a search through the tree.
// `go run ./scripts/bench view` compares the two.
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
