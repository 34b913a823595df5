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

	"hmz.local/sdk/plugin/failure"
)

// apple gives each lease a Linux VM on this Mac.
type apple struct{}

const startApple = "start its service with `container system start`"

func appleCommand(args ...string) *exec.Cmd { return command(os.Environ(), "container", args...) }

func appleShell(container string) func(line string) *exec.Cmd {
	return func(line string) *exec.Cmd { return appleCommand("exec", "--interactive", container, "sh", "-c", line) }
}

func (apple) list(ctx context.Context) (all []holding, err error) {
	var containers []struct {
		Status        json.RawMessage // a word, or an object that holds it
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
			all = append(all, holding{c.Configuration.ID, c.Configuration.Labels, bytes.Contains(c.Status, []byte(`"stopped"`))})
		}
	}
	return all, advise(err, failure.Dropped, startApple)
}

func (apple) prepare(ctx context.Context, o *order) (err error) {
	switch {
	case o.GPUs > 0:
		return failure.New(failure.Limit, "Apple's containers have no GPUs; use another runtime")
	case strings.Contains(o.Workdir, ":"):
		return failure.New(failure.Unsupported, "Apple's container cannot mount %q, which holds a colon; name another workdir", o.Workdir)
	case strings.HasPrefix(o.Image, "-"):
		return failure.New(failure.Missing, "%q names no image; %s", o.Image, checkImage)
	}
	if o.Workdir, err = localWorkdir(o.Workdir); err != nil || o.lack(nil) != "" {
		return err
	}
	// `run` would pull under the lock, and could not be cancelled.
	if _, err = ask(ctx, appleCommand("image", "inspect", o.Image)); err != nil && failure.KindOf(err) != failure.Missing {
		o.tell("pulling " + o.Image)
		_, err = output(ctx, 6*startTimeout, appleCommand("image", "pull", o.Image))
	}
	return advise(err, failure.Missing, "check the image's name, or "+startApple)
}

func (o *order) appleArgs() []string {
	cpus, memory := o.ceiling()
	args := slices.Concat([]string{"run", "--detach", "--name=" + o.name, "--entrypoint=sh", "--user=" + o.user, "--env=HOME=/tmp"},
		o.labelArgs(), option("cpus", amount(math.Ceil(cpus))), option("memory", mebibytes(memory)))
	if o.Workdir != "" {
		args = append(args, "--volume="+o.Workdir+":"+o.Workdir, "--workdir="+o.Workdir)
	}
	return slices.Concat(args, o.rt.RunArgs, []string{o.Image, "-c", hold})
}

func (apple) create(ctx context.Context, o *order) error {
	_, err := output(ctx, startTimeout, appleCommand(o.appleArgs()...))
	return startFailure(err)
}

func (a apple) open(ctx context.Context, o *order) (*lease, error) {
	shell := appleShell(o.name)
	if _, err := ask(ctx, shell(":")); err != nil {
		return nil, startFailure(err)
	}
	return &lease{
		facts: Facts{Name: o.name, Workdir: o.Workdir, Contained: true}, shell: shell,
		gone:    func(ctx context.Context) bool { return ended(ctx, a, o.name) },
		release: func(ctx context.Context) error { return a.remove(ctx, o.name) },
	}, nil
}

func (apple) remove(ctx context.Context, name string) error {
	_, err := ask(ctx, appleCommand("delete", "--force", name))
	if says(err, "not found", "notfound") {
		return nil
	}
	return advise(err, failure.Dropped, "remove it with `container delete --force "+name+"`")
}
