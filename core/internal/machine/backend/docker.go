package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// docker gives each lease a container.
type docker struct {
	daemon
	rt settings.Runtime
}

func (d docker) list(ctx context.Context) (all []holding, err error) {
	names := []string{labelUser, labelProvider, labelHost, labelPID, labelCPUs, labelMemory, labelGPUs}
	format := `--format={{.Names}}|{{.State}}|{{.Label "` + strings.Join(names, `"}}|{{.Label "`) + `"}}`
	text, err := ask(ctx, d.command("ps", "--all", "--filter=label="+labelUser, format))
	for line := range strings.SplitSeq(text, "\n") {
		if fields := strings.Split(line, "|"); len(fields) == 2+len(names) {
			h := holding{name: fields[0], labels: map[string]string{}, ended: fields[1] == "exited" || fields[1] == "dead"}
			for i, name := range names {
				h.labels[name] = fields[2+i]
			}
			all = append(all, h)
		}
	}
	return all, advise(err, failure.Dropped, checkDaemon)
}

func (d docker) prepare(ctx context.Context, o *order) error {
	info, err := d.info(ctx)
	if err != nil {
		return err
	}
	if o.CPUs > info.NCPU || o.Memory > info.MemTotal {
		return failure.New(failure.Limit, "the daemon has %d CPUs and %s of memory; ask for less, or use another runtime", info.NCPU, Size(info.MemTotal))
	}
	o.rt.CPUs = min(o.rt.CPUs, float64(info.NCPU)) // docker refuses a higher limit
	if slices.Contains(info.SecurityOptions, "name=rootless") {
		o.user = "0:0" // which is the user, outside
	}
	here := d.here(ctx)
	if here {
		o.Workdir, err = localWorkdir(o.Workdir)
		o.fixed = otherWorktrees(o.Workdir)
	} else {
		o.Workdir, err = d.workdir(ctx, o.Workdir)
		if err == nil && d.ssh != nil {
			o.fixed, err = otherWorktreesThere(ctx, d.ssh.Shell, o.Workdir)
		}
	}
	if err != nil {
		return err
	}
	if o.GPUs > 0 && len(o.rt.GPUs) == 0 {
		if here {
			ids, err := ask(ctx, command(os.Environ(), "nvidia-smi", "--query-gpu=index", "--format=csv,noheader"))
			if err == nil {
				o.rt.GPUs = strings.Fields(ids)
			}
		}
		if len(o.rt.GPUs) == 0 {
			return failure.New(failure.Limit, "GPUs: %d needed, and none is known; list their ids under the runtime's gpus", o.GPUs)
		}
	}
	if o.lack(nil) != "" {
		return nil // it is about to be refused, so no image is needed
	}
	return d.fetch(ctx, o)
}

// fetch pulls a missing image now, since `run` would do so under the lock.
func (d docker) fetch(ctx context.Context, o *order) error {
	if _, err := ask(ctx, d.command("image", "inspect", "--format={{.Id}}", "--", o.Image)); err == nil {
		return nil
	}
	o.tell("pulling " + o.Image)
	args := []string{"pull", "--quiet"}
	for i, arg := range o.rt.RunArgs {
		if platform, found := strings.CutPrefix(arg, "--platform="); found {
			args = append(args, option("platform", platform)...)
		} else if i > 0 && o.rt.RunArgs[i-1] == "--platform" {
			args = append(args, option("platform", arg)...)
		}
	}
	if _, err := output(ctx, 6*startTimeout, d.command(append(args, "--", o.Image)...)); err != nil {
		return advise(fmt.Errorf("cannot pull %s: %w", o.Image, err), failure.Missing, checkImage)
	}
	return nil
}

func (o *order) dockerArgs() []string {
	cpus, memory := o.ceiling()
	args := slices.Concat([]string{"run"}, o.containerArgs(o.Workdir), option("workdir", o.Workdir), option("runtime", o.rt.OCIRuntime),
		option("cpus", amount(cpus)), option("memory", amount(memory)), option("memory-swap", amount(memory)))
	for _, dir := range o.fixed {
		args = append(args, "--mount="+csvLine("type=bind", "source="+dir, "target="+dir, "readonly"))
	}
	if ids := strings.Join(o.gpus, ","); ids != "" {
		args = append(args, "--gpus="+csvLine("device="+ids))
	}
	return slices.Concat(args, o.rt.RunArgs, []string{"--", o.Image, "-c", hold})
}

func (d docker) create(ctx context.Context, o *order) error {
	_, err := output(ctx, startTimeout, d.command(o.dockerArgs()...))
	return startFailure(err)
}

func (d docker) open(ctx context.Context, o *order) (*lease, error) {
	shell, err := d.shell(d.rt, o.name, cmp.Or(d.rt.ExecUser, d.owner(ctx, o, o.name)))
	if err != nil {
		return nil, err
	}
	if _, err := ask(ctx, shell(":")); err != nil {
		// The init process starts even where sh does not, and only the log says so.
		if log, _ := ask(ctx, d.command("logs", "--tail=5", "--", o.name)); log != "" {
			err = errors.New(log)
		}
		return nil, startFailure(err)
	}
	return &lease{
		facts: Facts{Name: o.name, Workdir: o.Workdir, Contained: true}, shell: shell,
		gone:    func(ctx context.Context) bool { return d.stopped(ctx, o.name) },
		release: func(ctx context.Context) error { return d.remove(ctx, o.name) },
	}, nil
}

// remove also takes the anonymous volumes that its image asked for.
func (d docker) remove(ctx context.Context, name string) error {
	_, err := ask(ctx, d.command("rm", "--force", "--volumes", "--", name))
	if says(err, "already in progress") {
		return untilEmpty(ctx, name, func() *exec.Cmd { return d.command("ps", "--all", "--quiet", "--filter=name=^"+name+"$") })
	}
	if says(err, "no such container") {
		return nil
	}
	return advise(err, failure.Dropped, "remove it with `docker rm --force "+name+"`")
}

// borrow lends a container that is the user's own, and so is never started, counted or removed.
func (d docker) borrow(ctx context.Context, want Want) (Lease, error) {
	name := d.rt.Container
	shell, err := d.shell(d.rt, name, d.rt.ExecUser)
	if err != nil {
		return nil, err
	}
	if _, err := ask(ctx, shell(":")); says(err, "no such container", "is not running", "is paused") {
		return nil, advise(err, failure.Missing, "start "+name+" yourself, since hmz only borrows it")
	} else if err != nil {
		return nil, advise(err, failure.Dropped, "check that `docker exec "+name+" sh` works, and the runtime's exec_ keys")
	}
	workdir, err := underHome(want.Workdir, func() (string, error) { return homeOf(ctx, shell) })
	if err != nil {
		return nil, err
	}
	return &lease{
		facts: Facts{Name: name, Workdir: workdir}, shell: shell,
		gone:    func(ctx context.Context) bool { return d.stopped(ctx, name) },
		release: func(context.Context) error { return nil },
	}, nil
}
