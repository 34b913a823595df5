package backend

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// AppleContainer is the backend that gives each lease a Linux VM on this Mac.
const AppleContainer = "apple-container"

func init() {
	settings.RegisterBackend(settings.Backend{Name: AppleContainer, Rank: 5, NewOptions: func() settings.BackendOptions { return &apple{} }})
}

// apple is the options of an [AppleContainer] runtime, and its engine.
type apple struct {
	Image   string   `yaml:"image"`
	RunArgs []string `yaml:"run_args" as:"command"`
	CPUs    float64  `yaml:"cpus"`
	Memory  int64    `yaml:"memory"`
	Most    int      `yaml:"max_containers"`
}

func (a apple) common() engineOptions {
	return engineOptions{image: a.Image, runArgs: a.RunArgs, cpus: a.CPUs, memory: a.Memory, most: a.Most}
}

func (a apple) CheckKey(key string) error  { return a.common().checkKey(key) }
func (apple) Check() error                 { return nil }
func (a apple) View() settings.RuntimeView { return a.common().view("") }

func (a apple) acquire(ctx context.Context, _ *settings.Settings, rt settings.Runtime, want Want) (Lease, error) {
	return acquireFrom(ctx, a, newRequest(rt, a.common(), want))
}

// JoinAppleContainer lends a container that the user started. It does not check that the container runs.
func JoinAppleContainer(name string) Lease {
	return &lease{facts: Facts{Name: name}, shell: appleShell(name)}
}

const startApple = "start its service with `container system start`"

func appleCommand(args ...string) *exec.Cmd { return command(os.Environ(), "container", args...) }

func appleShell(container string) func(line string) *exec.Cmd {
	return func(line string) *exec.Cmd { return appleCommand("exec", "--interactive", container, "sh", "-c", line) }
}

func (apple) list(ctx context.Context) (all []allocation, err error) {
	var containers []struct {
		Status        json.RawMessage // a string such as "stopped", or an object that holds one
		Configuration struct {
			ID     string
			Labels map[string]string
		}
	}
	text, err := ask(ctx, appleCommand("list", "--all", "--format", "json"))
	if err == nil && text != "" {
		err = json.Unmarshal([]byte(text), &containers)
	}
	for _, c := range containers {
		if c.Configuration.Labels[labelUser] != "" {
			all = append(all, allocation{c.Configuration.ID, c.Configuration.Labels, bytes.Contains(c.Status, []byte(`"stopped"`))})
		}
	}
	return all, advise(err, failure.Dropped, startApple)
}

func (apple) prepare(ctx context.Context, req *request) (err error) {
	switch {
	case req.GPUs > 0:
		return failure.New(failure.Limit, "Apple's containers have no GPUs; use another runtime")
	case strings.Contains(req.Workdir, ":"):
		return failure.New(failure.Unsupported, "Apple's container cannot mount %q, which holds a colon; name another workdir", req.Workdir)
	case strings.HasPrefix(req.Image, "-"):
		return failure.New(failure.Missing, "%q names no image; %s", req.Image, checkImage)
	}
	req.Workdir, err = localWorkdir(req.Workdir)
	if err != nil || req.lack(nil) != "" { // a request that is about to be refused needs no image
		return err
	}
	// Pull the image now: create would do so under the lock, and could not be cancelled.
	_, err = ask(ctx, appleCommand("image", "inspect", req.Image))
	if err != nil && failure.KindOf(err) != failure.Missing {
		req.tell("pulling " + req.Image)
		_, err = output(ctx, 6*startTimeout, appleCommand("image", "pull", req.Image))
	}
	return advise(err, failure.Missing, "check the image's name, or "+startApple)
}

func (a apple) runArgs(req *request) []string {
	cpus, memory := req.ceiling()
	args := slices.Concat([]string{"run", "--detach", "--name=" + req.name, "--entrypoint=sh", "--user=" + req.user, "--env=HOME=/tmp"},
		req.labelArgs(), option("cpus", amount(math.Ceil(cpus))), option("memory", mebibytes(memory)))
	if req.Workdir != "" {
		args = append(args, "--volume="+req.Workdir+":"+req.Workdir, "--workdir="+req.Workdir)
	}
	return slices.Concat(args, a.RunArgs, []string{req.Image, "-c", keepAlive})
}

func (a apple) create(ctx context.Context, req *request) error {
	_, err := output(ctx, startTimeout, appleCommand(a.runArgs(req)...))
	return startFailure(err)
}

func (a apple) open(ctx context.Context, req *request) (*lease, error) {
	shell := appleShell(req.name)
	if _, err := ask(ctx, shell(":")); err != nil {
		return nil, startFailure(err)
	}
	return &lease{
		facts: Facts{Name: req.name, Workdir: req.Workdir, Contained: true}, shell: shell,
		gone: func(ctx context.Context) bool { return ended(ctx, a, req.name) },
	}, nil
}

func (apple) remove(ctx context.Context, name string) error {
	_, err := ask(ctx, appleCommand("delete", "--force", name))
	if says(err, "not found", "notfound") {
		return nil
	}
	return advise(err, failure.Dropped, "remove it with `container delete --force "+name+"`")
}
