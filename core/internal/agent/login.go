package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

const (
	maxLoginFile = 1 << 20
	// rotationPoll bounds what a lost link can take with it of a token's rotation.
	rotationPoll = 500 * time.Millisecond
)

// A login is the files that an account's CLI signs in with.
type login struct {
	places []loginPlace
	lent   map[string][]byte // as both sides last had them, by far name
}

// A loginPlace is a file or a folder.
type loginPlace struct {
	here, far string // far is under a berth's folder
	// obeyed marks one that also holds settings. It never comes back: the CLI here would run what they say.
	obeyed bool
}

func loginOf(a Agent) *login {
	m, vars := a.Adapter.Manifest, settings.Environ(a.Account.Vars)
	l := &login{lent: map[string][]byte{}}
	for _, entry := range m.Credentials {
		place := loginPlace{here: vars[m.Moves[entry]], far: entry, obeyed: slices.Contains(m.Config, entry)}
		if rest, inHome := strings.CutPrefix(entry, "home/"); inHome {
			place.here, place.far = filepath.Join(a.Account.Home, rest), path.Join("home", m.Home.Sub, rest)
		}
		if place.here != "" {
			l.places = append(l.places, place)
		}
	}
	return l
}

func (l *login) exists() bool { return len(l.read()) > 0 }

func (l *login) read() (all []bundle.File) {
	for _, place := range l.places {
		_ = filepath.WalkDir(place.here, func(name string, entry fs.DirEntry, err error) error { // what cannot be read does not sign in
			if err == nil && entry.Type().IsRegular() {
				if data, err := os.ReadFile(name); err == nil { //nolint:gosec // the walk has seen that it is no link
					all = append(all, bundle.File{Name: place.far + name[len(place.here):], Data: data, Mode: 0o600})
				}
			}
			return nil
		})
	}
	return all
}

// lend copies a login into a far folder until the session disconnects. Only one
// machine has it at a time, since a token that rotates is good only once.
func (s *Session) lend(ctx context.Context, l *login, folder string) error {
	dir, err := paths.Machine()
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, fmt.Sprintf(".login.%.8x.lock", sha256.Sum256([]byte(s.agent.Account.Home)))))
	if held, _ := lock.TryLock(); !held {
		if slices.ContainsFunc(s.currentTurn().callers, func(c *Session) bool { return c.berth.lent && c.agent.Account.Home == s.agent.Account.Home }) {
			return failure.New(failure.Unsupported, "the login %s is lent to the turn whose hook or tool asks for this one; give this role another account, or run it here", s.agent.Account.Name)
		}
		s.notice(fmt.Sprintf("waiting for the login %s, which another turn has on another machine", s.agent.Account.Name))
		defer s.pauseWatchdog()()
		if _, err := lock.TryLockContext(ctx, rotationPoll/5); err != nil {
			return errors.Join(context.Cause(ctx), lock.Close())
		}
	}
	files, drops, stop := l.read(), s.drops(), make(chan struct{})
	for _, file := range files {
		l.lent[file.Name] = file.Data
	}
	var watching sync.WaitGroup
	err = machine.WriteFiles(s.far, folder, files)
	watching.Go(func() {
		for last := false; !last && s.drops() == drops; {
			select {
			case <-stop:
				last = true
			case <-time.After(rotationPoll):
			}
			if err := l.takeBack(s.far, folder); err != nil && last {
				s.note("the login %s may have changed on another machine, and was not written back: %v", s.agent.Account.Name, err)
			}
		}
	})
	s.releases = append(s.releases, func() { close(stop); watching.Wait() })
	s.onLink(func() { _ = machine.RemoveAll(s.far, folder) }) // or it goes with the link
	s.releases = append(s.releases, func() { lock.Close() })
	return err
}

// takeBack writes home what the far CLI has changed.
func (l *login) takeBack(far machine.Machine, folder string) error {
	dir, err := far.OpenDir(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	var faults []error
	for _, place := range l.places {
		entries, err := dir.List(bundle.Choice{Names: []string{place.far}, AnyLink: true})
		faults = append(faults, err)
		for _, entry := range entries {
			rest, inside := strings.CutPrefix(entry.Name+"/", place.far+"/")
			if inside && !place.obeyed && entry.Size > 0 && entry.Size <= maxLoginFile && filepath.IsLocal(entry.Name) && path.Clean(entry.Name) == entry.Name {
				faults = append(faults, l.takeFile(dir, entry.Name, filepath.Join(place.here, rest)))
			}
		}
	}
	return errors.Join(faults...)
}

func (l *login) takeFile(dir fs.FS, name, here string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	now, err := io.ReadAll(io.LimitReader(file, maxLoginFile))
	was := l.lent[name]
	if err != nil || len(now) == 0 || bytes.Equal(now, was) || json.Valid(was) && !json.Valid(now) { // the last is half written
		return err
	}
	if ours, _ := os.ReadFile(here); !bytes.Equal(ours, was) {
		return fmt.Errorf("%s has changed here too, and is kept", here)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(here), 0o700), atomicfile.Write(here, now, 0o600)); err != nil {
		return err
	}
	l.lent[name] = now
	return nil
}
