package backend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/sdk/plugin/failure"
)

// An engine starts machines that have a name and labels: containers, services or jobs.
type engine interface {
	// list returns all the machines that carry hmz's labels.
	list(ctx context.Context) ([]allocation, error)
	// prepare completes a request, and refuses one that could never be met. It may be slow.
	prepare(ctx context.Context, req *request) error
	// create starts the machine, under the runtime's lock. Once it returns, list must show the machine.
	create(ctx context.Context, req *request) error
	// open waits until the machine runs. It need set the lease's release only if remove will not do.
	open(ctx context.Context, req *request) (*lease, error)
	// remove deletes a machine and waits until it has gone. An unknown name is not an error.
	remove(ctx context.Context, name string) error
}

// engineOptions are the options that mean the same to every engine.
type engineOptions struct {
	image      string
	namePrefix string
	runArgs    []string

	// These limits are shared by all the machines that the runtime holds at once. 0 is no limit.
	cpus   float64
	memory int64
	gpus   []string
	most   int // machines
}

func (e engineOptions) checkKey(key string) error {
	switch key {
	case "image":
		return settings.Require(e.image[0] != '-' && !strings.ContainsAny(e.image, " \t\n"), "write an image's name, such as debian:12")
	case "name_prefix":
		return settings.Require(paths.IsName(e.namePrefix) && len(e.namePrefix) <= maxNamePrefix, "use at most %d letters, digits and ._-", maxNamePrefix)
	case "run_args":
		return checkNoKeys(e.runArgs)
	case "memory":
		return settings.Require(e.memory == 0 || e.memory >= 1<<20, "a bare number is in bytes; write a size such as 16G")
	}
	return nil
}

func checkNoKeys(args []string) error {
	return settings.Require(!slices.ContainsFunc(args, secret.LooksLikeKey), "a key is never written in a command; pass it under env, as {secret: NAME}")
}

func (e engineOptions) view(where string) settings.RuntimeView {
	return settings.RuntimeView{Where: where, Image: e.image, CPUs: e.cpus, Memory: e.memory, GPUs: e.gpus, Max: e.most}
}

// acquireFrom has an engine start a machine once the runtime has room for it.
func acquireFrom(ctx context.Context, e engine, req *request) (Lease, error) {
	defer req.endWait()
	if err := e.prepare(ctx, req); err != nil {
		return nil, err
	}
	if lack := req.lack(nil); lack != "" {
		return nil, failure.New(failure.Limit, "%s; ask for less, or give the runtime more", lack)
	}
	claimed, err := newClaim(req.name)
	if err != nil {
		return nil, err
	}
	var opened *lease
	err = poll(ctx, func() (bool, error) { return allocate(ctx, e, req) })
	if err == nil {
		opened, err = e.open(ctx, req)
	}
	remove := func(ctx context.Context) error {
		if !req.submitted {
			return nil
		}
		return e.remove(ctx, req.name)
	}
	if err != nil {
		if left := claimed.end(context.WithoutCancel(ctx), remove); left != nil {
			return nil, fmt.Errorf("%w\n%s may be left, until the next run removes it: %w", err, req.name, left)
		}
		return nil, err
	}
	if opened.release != nil {
		remove = opened.release
	}
	opened.release = func(ctx context.Context) error { return claimed.end(ctx, remove) }
	opened.facts.Holding = req.name
	return opened, nil
}

// allocate creates the machine if the runtime has room. It holds the runtime's
// lock meanwhile, so that two runs cannot both take the last of it.
func allocate(ctx context.Context, e engine, req *request) (created bool, err error) {
	dir, err := paths.Machine()
	if err != nil {
		return false, err
	}
	lock, err := filelock.Hold(ctx, filepath.Join(dir, "."+req.rt.Backend+"."+req.provider()+".lock"))
	if err != nil {
		return false, err
	}
	defer lock.Close()
	all, err := e.list(ctx)
	if err != nil {
		return false, err
	}
	held := sweep(ctx, e, all)
	if lack := req.lack(held); lack != "" {
		if !req.Queue {
			return false, failure.New(failure.Limit, "%s; wait for another run to end, or give the runtime more", lack)
		}
		staying := slices.DeleteFunc(held, func(a allocation) bool { return !slices.Contains(req.Beside, a.name) })
		if lack := req.lack(staying); lack != "" {
			return false, failure.New(failure.Limit, "%s, by this run's own environments; give the runtime more, or declare the role with pool = True", lack)
		}
		req.tell("waiting for room: " + lack)
		return false, nil
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	req.endWait()
	req.submitted = true
	// create is not cancelled: the engine could start the machine after its client
	// was killed, too late for the clean-up to find it.
	return true, e.create(context.WithoutCancel(ctx), req)
}

// sweep removes the machines of dead runs, and returns those that still take up room.
func sweep(ctx context.Context, e engine, all []allocation) []allocation {
	var group errgroup.Group
	group.SetLimit(8)
	for i, a := range all {
		group.Go(func() error {
			all[i].ended = removeOrphan(ctx, e, a) || a.ended
			return nil
		})
	}
	_ = group.Wait() // the functions return no error
	return slices.DeleteFunc(all, func(a allocation) bool { return a.ended })
}

// ended reports whether the engine is sure that the named machine no longer runs.
func ended(ctx context.Context, e engine, name string) bool {
	all, err := e.list(ctx)
	return err == nil && !slices.ContainsFunc(all, func(a allocation) bool { return a.name == name && !a.ended })
}

// An allocation is a container, a service or a job with hmz's labels, whichever run started it.
type allocation struct {
	name   string
	labels map[string]string
	ended  bool
}

// looksOurs reports whether this user started the allocation on a host of this name. The form of
// its name counts too, because an image committed from a container inherits its labels.
func (a allocation) looksOurs() bool {
	host, _ := os.Hostname()
	suffix := a.name[strings.LastIndex(a.name, "-")+1:]
	return a.labels[labelUser] == strconv.Itoa(os.Getuid()) && a.labels[labelHost] == host &&
		len(suffix) == 8 && strings.Trim(suffix, "0123456789abcdef") == ""
}

// makerLooksDead reports whether no process here has the id of the hmz that started the allocation.
func (a allocation) makerLooksDead() bool {
	pid, err := strconv.Atoi(a.labels[labelPID])
	return err == nil && pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// A claim is a file in hmz's home, named after a machine that a run started. The run
// keeps it locked, so an unlocked claim means that the run has died. A host name and a
// process id cannot show that: hosts may share a name, and containers have their own ids.
type claim struct {
	file *os.File
}

// openClaim opens and locks a claim. It fails with [os.ErrNotExist] if there is none, unless flags has os.O_CREATE.
func openClaim(name string, flags int) (*claim, error) {
	home, err := paths.Home()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(home, "leases")
	if flags&os.O_CREATE != 0 {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(filepath.Join(dir, filepath.Base(name)), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := filelock.Try(file, filelock.Exclusive); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &claim{file}, nil
}

func newClaim(name string) (*claim, error) {
	c, err := openClaim(name, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, fmt.Errorf("cannot note %s as this run's: %w; set HUMANIZE_HOME to a folder where you can write and lock files", name, err)
	}
	return c, nil
}

// end calls remove and releases the claim. If remove fails, the file stays, so that the next run tries again.
func (c *claim) end(ctx context.Context, remove func(context.Context) error) error {
	defer c.file.Close()
	err := remove(ctx)
	if err == nil {
		_ = os.Remove(c.file.Name()) // a leftover file is harmless, since its machine is gone
	}
	return err
}

// removeOrphan removes an allocation if the hmz that made it has certainly ended, and reports whether it did.
func removeOrphan(ctx context.Context, e engine, a allocation) bool {
	if !a.looksOurs() {
		return false
	}
	remove := func(ctx context.Context) error { return e.remove(ctx, a.name) }
	c, err := openClaim(a.name, 0)
	if err == nil {
		return c.end(ctx, remove) == nil
	}
	// A machine without a claim may belong to another host, so it is removed only once it has stopped.
	return errors.Is(err, os.ErrNotExist) && a.ended && a.makerLooksDead() && remove(ctx) == nil
}
