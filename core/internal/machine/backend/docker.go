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

	"hmz.local/core/internal/config/bytesize"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// Docker is the backend that gives each lease a container, or lends one of the user's.
const Docker = "docker"

func init() {
	settings.RegisterBackend(settings.Backend{Name: Docker, Rank: 2, NewOptions: func() settings.BackendOptions { return &dockerOptions{} }})
}

type dockerOptions struct {
	daemonOptions
	Image      string   `yaml:"image"`
	OCIRuntime string   `yaml:"runtime"`
	RunArgs    []string `yaml:"run_args" as:"command"`
	NamePrefix string   `yaml:"name_prefix"`
	CPUs       float64  `yaml:"cpus"`
	Memory     int64    `yaml:"memory"`
	GPUs       []string `yaml:"gpus" as:"ids"`
	GPUMemory  int64    `yaml:"gpu_memory"`
	Most       int      `yaml:"max_containers"`
	execOptions
	Container string `yaml:"container"` // the user's own, to borrow
}

// BorrowedContainer returns the unsaved runtime for a Docker container that the user started.
// endpoint and user may be "".
func BorrowedContainer(endpoint, container, user string) settings.Runtime {
	options := &dockerOptions{daemonOptions: daemonOptions{Endpoint: endpoint}, execOptions: execOptions{ExecUser: user}, Container: container}
	return settings.Runtime{Backend: Docker, BackendOptions: options}
}

func (d dockerOptions) common() engineOptions {
	return engineOptions{image: d.Image, namePrefix: d.NamePrefix, runArgs: d.RunArgs, cpus: d.CPUs, memory: d.Memory, gpus: d.GPUs, most: d.Most}
}

func (d dockerOptions) CheckKey(key string) error {
	switch key {
	case "endpoint":
		return d.checkEndpoint()
	case "tls_dir":
		return settings.CheckWholePath(d.TLSDir)
	case "container":
		return settings.Require(paths.IsName(d.Container), "write a container's name or id")
	case "gpus":
		distinct := slices.Compact(slices.Sorted(slices.Values(d.GPUs)))
		return settings.Require(len(distinct) == len(d.GPUs) && !slices.Contains(d.GPUs, "all"), "list each GPU's id once, such as [0, 1]")
	case "run_args", "exec_wrapper":
		return checkNoKeys(slices.Concat(d.RunArgs, d.ExecWrapper))
	}
	return d.common().checkKey(key)
}

func (d dockerOptions) Check() error {
	if err := d.daemonOptions.Check(); err != nil {
		return err
	}
	startsOne := d.Image+d.OCIRuntime+d.NamePrefix != "" || len(d.RunArgs)+len(d.GPUs)+d.Most > 0 || d.CPUs > 0 || d.Memory > 0 || d.GPUMemory > 0
	return settings.Require(d.Container == "" || !startsOne,
		"a borrowed container takes none of: image, runtime, run_args, name_prefix, cpus, memory, gpus, gpu_memory, max_containers")
}

func (d dockerOptions) View() settings.RuntimeView {
	if d.Container != "" {
		return d.common().view(d.Container + "@" + cmp.Or(d.Endpoint, "local"))
	}
	return d.common().view(d.Endpoint)
}

func (d dockerOptions) acquire(ctx context.Context, user *settings.Settings, rt settings.Runtime, want Want) (Lease, error) {
	daemon, err := newDaemon(user, d.daemonOptions)
	if err != nil {
		return nil, err
	}
	if d.Container != "" {
		return docker{daemon, d}.borrow(ctx, want)
	}
	return acquireFrom(ctx, docker{daemon, d}, newRequest(rt, d.common(), want))
}

// docker is the engine of a [Docker] runtime.
type docker struct {
	daemon
	dockerOptions
}

func (d docker) list(ctx context.Context) (all []allocation, err error) {
	names := []string{labelUser, labelProvider, labelHost, labelPID, labelCPUs, labelMemory, labelGPUs}
	format := `--format={{.Names}}|{{.State}}|{{.Label "` + strings.Join(names, `"}}|{{.Label "`) + `"}}`
	text, err := ask(ctx, d.command("ps", "--all", "--filter=label="+labelUser, format))
	for line := range strings.SplitSeq(text, "\n") {
		if fields := strings.Split(line, "|"); len(fields) == 2+len(names) {
			h := allocation{name: fields[0], labels: map[string]string{}, ended: fields[1] == "exited" || fields[1] == "dead"}
			for i, name := range names {
				h.labels[name] = fields[2+i]
			}
			all = append(all, h)
		}
	}
	return all, advise(err, failure.Dropped, checkDaemon)
}

func (d docker) prepare(ctx context.Context, req *request) error {
	info, err := d.info(ctx)
	if err != nil {
		return err
	}
	if req.CPUs > info.NCPU || req.Memory > info.MemTotal {
		return failure.New(failure.Limit, "the daemon has %d CPUs and %s of memory; ask for less, or use another runtime", info.NCPU, bytesize.Format(info.MemTotal))
	}
	req.options.cpus = min(req.options.cpus, float64(info.NCPU)) // docker refuses a limit above the daemon's count of CPUs
	if slices.Contains(info.SecurityOptions, "name=rootless") {
		req.user = "0:0" // in rootless Docker, a container's root is the user
	}
	here := d.here(ctx)
	if here {
		req.Workdir, err = localWorkdir(req.Workdir)
		req.readOnly = otherWorktrees(req.Workdir)
	} else {
		req.Workdir, err = d.workdir(ctx, req.Workdir)
		if err == nil && d.ssh != nil {
			req.readOnly, err = otherWorktreesThere(ctx, d.ssh.Shell, req.Workdir)
		}
	}
	if err != nil {
		return err
	}
	if req.GPUs > 0 && len(req.options.gpus) == 0 && here {
		if ids, err := ask(ctx, command(os.Environ(), "nvidia-smi", "--query-gpu=index", "--format=csv,noheader")); err == nil {
			req.options.gpus = strings.Fields(ids)
		}
	}
	if req.GPUs > 0 && len(req.options.gpus) == 0 {
		return failure.New(failure.Limit, "GPUs: %d needed, and none is known; list their ids under the runtime's gpus", req.GPUs)
	}
	if req.lack(nil) != "" {
		return nil // the request is about to be refused, so no image is needed
	}
	return d.fetch(ctx, req)
}

// fetch pulls a missing image. Otherwise create would pull it while holding the runtime's lock.
func (d docker) fetch(ctx context.Context, req *request) error {
	if _, err := ask(ctx, d.command("image", "inspect", "--format={{.Id}}", "--", req.Image)); err == nil {
		return nil
	}
	req.tell("pulling " + req.Image)
	args := []string{"pull", "--quiet"}
	for i, arg := range d.RunArgs {
		if platform, found := strings.CutPrefix(arg, "--platform="); found {
			args = append(args, option("platform", platform)...)
		} else if i > 0 && d.RunArgs[i-1] == "--platform" {
			args = append(args, option("platform", arg)...)
		}
	}
	if _, err := output(ctx, 6*startTimeout, d.command(append(args, "--", req.Image)...)); err != nil {
		return advise(fmt.Errorf("cannot pull %s: %w", req.Image, err), failure.Missing, checkImage)
	}
	return nil
}

func (d docker) runArgs(req *request) []string {
	cpus, memory := req.ceiling()
	args := slices.Concat([]string{"run"}, req.containerArgs(req.Workdir), option("workdir", req.Workdir), option("runtime", d.OCIRuntime),
		option("cpus", amount(cpus)), option("memory", amount(memory)), option("memory-swap", amount(memory)))
	for _, dir := range req.readOnly {
		args = append(args, "--mount="+csvLine("type=bind", "source="+dir, "target="+dir, "readonly"))
	}
	if ids := strings.Join(req.gpus, ","); ids != "" {
		args = append(args, "--gpus="+csvLine("device="+ids))
	}
	return slices.Concat(args, d.RunArgs, []string{"--", req.Image, "-c", keepAlive})
}

func (d docker) create(ctx context.Context, req *request) error {
	_, err := output(ctx, startTimeout, d.command(d.runArgs(req)...))
	return startFailure(err)
}

func (d docker) open(ctx context.Context, req *request) (*lease, error) {
	how := d.execOptions
	if how.ExecUser == "" {
		how.ExecUser = d.owner(ctx, req, req.name)
	}
	shell, err := d.shell(req.name, how)
	if err != nil {
		return nil, err
	}
	if _, err := ask(ctx, shell(":")); err != nil {
		// The container starts even if its image has no sh, and only its log shows that.
		if log, _ := ask(ctx, d.command("logs", "--tail=5", "--", req.name)); log != "" {
			err = errors.New(log)
		}
		return nil, startFailure(err)
	}
	return &lease{
		facts: Facts{Name: req.name, Workdir: req.Workdir, Contained: true}, shell: shell,
		gone: func(ctx context.Context) bool { return d.stopped(ctx, req.name) },
	}, nil
}

// remove deletes a container, with the anonymous volumes that its image asked for.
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

// borrow lends a container that the user started. hmz never starts, counts or removes it.
func (d docker) borrow(ctx context.Context, want Want) (Lease, error) {
	name := d.Container
	shell, err := d.shell(name, d.execOptions)
	if err != nil {
		return nil, err
	}
	_, err = ask(ctx, shell(":"))
	if says(err, "no such container", "is not running", "is paused") {
		return nil, advise(err, failure.Missing, "start "+name+" yourself, since hmz only borrows it")
	}
	if err != nil {
		return nil, advise(err, failure.Dropped, "check that `docker exec "+name+" sh` works, and the runtime's exec_ keys")
	}
	workdir, err := underHome(want.Workdir, func() (string, error) { return homeOf(ctx, shell) })
	if err != nil {
		return nil, err
	}
	return &lease{
		facts: Facts{Name: name, Workdir: workdir}, shell: shell,
		gone: func(ctx context.Context) bool { return d.stopped(ctx, name) },
	}, nil
}
