// Package remoteshell lets a CLI on one machine run commands on others: all of its commands if it is
// anchored, and named programs if it has sidecars. On the CLI's machine a small program, a shim, stands
// for each such command, and calls a [Server] in hmz, which runs it. See docs/reference/machines.md.
//
// To run a program anchored, [Start] a server, pass the program's fenced command through
// [Server.Wrap], and start that on Config.Near. Call [Server.Settle] before the
// program works and after, then [Server.Close] and [Mirrors.Close].
package remoteshell

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// The exit statuses of a command that hmz could not see through.
const (
	statusTimedOut  = 124 // as timeout(1) has it
	statusCannotRun = 126
	statusLost      = 255
)

// A Config says where a CLI runs, and where its commands do.
type Config struct {
	// Target is where the work is, under the agent's grant. It must have been reached.
	Target *environment.Environment
	// Name names the target's machine, and is the same in every run.
	Name string
	// Transient has the mirror deleted when this run ends.
	Transient bool
	// Near is the CLI's machine, and Files is a folder from its PrivateDir that the CLI can read.
	Near  machine.Machine
	Files string
	// Mirrors is nil unless the CLI is anchored. Shell then says how its shell is redirected.
	Mirrors  *Mirrors
	Shell    plugin.Shell
	Sidecars []Sidecar

	// Private names the CLI's variables that no command gets, and Secrets lists the values that none gets.
	Private, Secrets []string
	// Serve offers a handler on this machine's loopback, as the gateway's Serve does.
	Serve func(http.Handler) (plugin.Endpoint, func())

	// Tell shows the user a notice.
	Tell func(text string)
	// Wait is called when a sync of the mirror begins, and its result when the sync ends.
	Wait func() (over func())
	// Lost is called when a command meets a lost link.
	Lost func(error)
}

func (c *Config) anchored() bool { return c.Mirrors != nil }

// A Server runs the commands of one CLI. It is safe for concurrent use. Those of its
// methods that a launch calls for every CLI do nothing on a nil Server.
type Server struct {
	Config
	stop      func()
	near      shims // on the CLI's machine
	far       shims // on the target, for the sidecars' programs; zero unless the CLI is anchored
	grafts    []fence.Graft
	mirrorDir string
	workdir   string   // the path at which an anchored CLI sees the mirror
	running   sync.Map // has the machine.Process of each running command as a key

	mu      sync.Mutex // guards Private and cliVars
	cliVars []string   // the variables that the CLI was started with
}

// Start writes the shims, and opens the mirror of an anchored CLI.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{Config: config}
	endpoint, stop := s.Serve(http.HandlerFunc(s.serve))
	s.stop = stop
	if err := s.setUp(ctx, endpoint); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) setUp(ctx context.Context, endpoint plugin.Endpoint) (err error) {
	var sidecarPrograms []string
	for _, sidecar := range s.Sidecars {
		sidecarPrograms = append(sidecarPrograms, sidecar.Programs...)
	}
	if !s.anchored() {
		s.near, err = writeShims(ctx, s.Near, s.Files, endpoint, sidecarPrograms)
		return err
	}
	if s.workdir, err = Workdir(ctx, s.Near, s.Target); err != nil {
		return err
	}
	if s.near, err = writeShims(ctx, s.Near, s.Files, endpoint, []string{shellShim, scriptShim}); err != nil {
		return err
	}
	if err := s.redirectLoginShell(ctx); err != nil {
		return err
	}
	folder, err := s.Target.Machine.PrivateDir(ctx)
	if err != nil {
		return err
	}
	if s.far, err = writeShims(ctx, s.Target.Machine, folder, endpoint, sidecarPrograms); err != nil {
		return err
	}
	return s.Flush(ctx) // the CLI's fence can guard only the files that are in the mirror when it starts
}

// redirectLoginShell gives the CLI a user database in which every user's shell is the shim.
func (s *Server) redirectLoginShell(ctx context.Context) error {
	if !s.Shell.Login {
		return nil
	}
	if err := Check(ctx, s.Near, s.Shell); err != nil {
		return err
	}
	etc, err := s.Near.OpenDir("/etc")
	if err != nil {
		return err
	}
	defer etc.Close()
	users, err := fs.ReadFile(etc, "passwd")
	if err != nil {
		return err
	}
	var changed []byte
	for line := range strings.Lines(string(users)) {
		changed = append(changed, line[:strings.LastIndex(line, ":")+1]+path.Join(s.near.bin(), shellShim)+"\n"...)
	}
	s.grafts = []fence.Graft{{From: path.Join(s.Files, "passwd"), At: "/etc/passwd"}}
	return machine.WriteFiles(s.Near, s.Files, []bundle.File{{Name: "passwd", Data: changed, Mode: 0o644}})
}

// Wrap turns the CLI's command, which is laid out for the target's workdir, into one for Near.
// private names more variables that no command gets.
func (s *Server) Wrap(command *machine.Command, private []string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	s.Private = slices.Concat(s.Private, private)
	s.cliVars = slices.Clone(command.Env)
	s.mu.Unlock()
	s.near.allow(command)
	if !s.anchored() {
		s.near.putOnPath(command)
		return
	}
	added := Markers(s.Name, s.workdir)
	if s.Shell.Variable != "" {
		added = append(added, s.Shell.Variable+"="+path.Join(s.near.bin(), shellShim))
	}
	if s.Shell.Prefix != "" {
		added = append(added, s.Shell.Prefix+"="+s.ShellPrefix())
	}
	if s.Shell.Path {
		added = append(added, s.near.pathVariable(command.Env))
	}
	command.Env = append(command.Env, added...)
	command.Dir = s.mirrorDir
	command.Grafts = slices.Clone(s.grafts)
	if s.mirrorDir != s.workdir {
		command.Grafts = append(command.Grafts, fence.Graft{From: s.mirrorDir, At: s.workdir})
	}
	if request := command.Layout; request != nil {
		request.Workdir = s.mirrorDir
		request.Trees = append(slices.Clone(request.Trees), s.mirrorDir)
		request.Derived, request.Copy = "", "" // both are paths on the target
	}
}

// Markers are the variables that tell a program that it works on a target, and where.
func Markers(target, workdir string) []string {
	return []string{"HUMANIZE=" + version.String(), "HUMANIZE_TARGET=" + target, "HUMANIZE_WORKSPACE=" + workdir}
}

// Hosts returns the address at which the shims on the CLI's machine reach the server, if there are any shims.
func (s *Server) Hosts() []string {
	if s == nil || s.near.address == "" {
		return nil
	}
	return []string{s.near.address}
}

// ShellPrefix returns the program that runs its last argument, a script, on the target.
func (s *Server) ShellPrefix() string { return path.Join(s.near.bin(), scriptShim) }

// Mirror returns the mirror's path on Near, or "".
func (s *Server) Mirror() string { return s.mirrorDir }

// Settle makes the mirror and the target equal, by a look at every file.
func (s *Server) Settle(ctx context.Context) error { return s.sync(ctx, true, io.Discard) }

// Flush is a cheaper Settle, which carries only the changes that either side has been notified of.
func (s *Server) Flush(ctx context.Context) error { return s.sync(ctx, false, io.Discard) }

// sync gives the mirror's notices to the user, and to a command's stderr.
func (s *Server) sync(ctx context.Context, full bool, stderr io.Writer) error {
	if s == nil || !s.anchored() {
		return nil
	}
	defer s.Wait()()
	dir, notices, err := s.Mirrors.sync(ctx, &s.Config, full)
	if s.mirrorDir == "" { // true only during Start, so this is no race
		s.mirrorDir = dir
	}
	for _, notice := range notices {
		s.Tell(notice)
		fmt.Fprintf(stderr, "hmz: %s\n", notice)
	}
	return err
}

// CPUTime is what the running commands have used.
func (s *Server) CPUTime() (total time.Duration) {
	if s == nil {
		return 0
	}
	for process := range s.running.Range {
		total += process.(machine.Process).CPUTime()
	}
	return total
}

// Stale reports whether an anchored CLI's link to its target has been lost since Start.
func (s *Server) Stale() bool {
	return s != nil && s.anchored() && s.far.drops != s.Target.Machine.Drops()
}

// Close ends the running commands. The mirror stays.
func (s *Server) Close() {
	s.stop()
	if s.far.folder != "" && !s.Stale() {
		_ = machine.RemoveAll(s.Target.Machine, s.far.folder) // failing that, it goes with the link
	}
}

// serve runs one shim's command, which ends if the shim does.
func (s *Server) serve(response http.ResponseWriter, request *http.Request) {
	conn, buffered, err := http.NewResponseController(response).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	ctx, hangUp := context.WithCancel(request.Context())
	defer hangUp()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, welcome); err != nil {
		return
	}
	w := &wire{Decoder: gob.NewDecoder(buffered), out: gob.NewEncoder(conn)}
	var c call
	if w.Decode(&c) != nil {
		return
	}
	frames := make(chan frame, 16)
	go func() {
		defer close(frames)
		defer hangUp()
		for f := (frame{}); w.Decode(&f) == nil; f = (frame{}) {
			select {
			case frames <- f:
			case <-ctx.Done():
				return
			}
		}
	}()
	status, err := s.answer(ctx, w, c, frames)
	if err != nil {
		fmt.Fprintf(stream{w, stderrFrame}, "hmz: %v\n", err)
		switch failure.KindOf(err) {
		case failure.Timeout:
			status = statusTimedOut
		case failure.Dropped:
			status = statusLost
			s.Lost(err)
		default:
			status = statusCannotRun
		}
	}
	w.send(frame{Kind: exitFrame, Number: status})
	<-ctx.Done() // closing with input unread would reset the connection, and lose the status
}

// answer runs a call's command, and syncs the mirror before and after.
func (s *Server) answer(ctx context.Context, w *wire, c call, frames <-chan frame) (int, error) {
	stderr := stream{w, stderrFrame}
	if err := s.sync(context.WithoutCancel(ctx), false, stderr); err != nil {
		return 0, err
	}
	j, err := s.jobFor(ctx, c)
	if err != nil {
		return 0, err
	}
	status, err := s.run(ctx, j, w, frames)
	if failure.KindOf(err) == failure.Dropped {
		return 0, err
	}
	if j.after != nil {
		j.after(w)
	}
	unsynced := s.sync(context.WithoutCancel(ctx), false, stderr)
	return status, errors.Join(err, unsynced)
}

func (s *Server) run(ctx context.Context, j job, w *wire, frames <-chan frame) (int, error) {
	if j.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.timeout, failure.New(failure.Timeout, "%s did not finish within %s", j.Argv[0], j.timeout))
		defer cancel()
	}
	j.Stderr = stream{w, stderrFrame}
	process, err := j.on.Start(ctx, j.Command)
	if err != nil {
		return 0, err
	}
	defer process.Close()
	s.running.Store(process, true)
	defer s.running.Delete(process)
	go feed(process, w, frames)
	err = machine.Relay(ctx, process, stream{w, stdoutFrame})
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return process.Status(), err
}

// feed passes a shim's input and signals on to its command.
func feed(process machine.Process, w *wire, frames <-chan frame) {
	for f := range frames {
		switch {
		case f.Kind == signalFrame:
			process.Signal(syscall.Signal(f.Number))
		case len(f.Data) == 0:
			_ = process.CloseInput() // the process may have ended
		default:
			go func() { // so that a signal can overtake input which is not being read
				if _, err := process.Write(f.Data); err == nil {
					w.send(frame{Kind: takenFrame})
				}
			}()
		}
	}
}
