package backend

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// swarm gives each lease a service of one task. Its daemon is a manager.
type swarm struct {
	daemon
	rt   settings.Runtime
	user *settings.Settings
}

// inspect runs a listing of ids, and decodes what `docker KIND inspect` says of them.
func inspect[T any](ctx context.Context, d daemon, kind string, listing ...string) (all []T, err error) {
	text, err := ask(ctx, d.command(listing...))
	if err == nil && text != "" {
		text, err = ask(ctx, d.command(slices.Concat(strings.Fields(kind), strings.Fields(text))...))
		if says(err, "no such", "not found") { // it went in between, and the rest are printed
			err = nil
		}
		if err == nil && text != "" {
			err = json.Unmarshal([]byte(text), &all)
		}
	}
	return all, advise(err, failure.Dropped, "check that the endpoint is a running manager of the swarm")
}

func (s swarm) list(ctx context.Context) (all []holding, err error) {
	services, err := inspect[struct {
		Spec struct {
			Name   string
			Labels map[string]string
		}
	}](ctx, s.daemon, "service inspect", "service", "ls", "--quiet", "--filter=label="+labelUser)
	for _, service := range services {
		all = append(all, holding{name: service.Spec.Name, labels: service.Spec.Labels})
	}
	return all, err
}

type swarmNode struct {
	Description struct {
		Resources struct {
			NanoCPUs, MemoryBytes int64
			GenericResources      []struct {
				NamedResourceSpec    struct{ Kind string }
				DiscreteResourceSpec struct {
					Kind  string
					Value int
				}
			}
		}
	}
}

// fits reports whether the node could take the order if it were idle.
func (o *order) fits(node swarmNode) bool {
	has, gpus := node.Description.Resources, 0
	for _, resource := range has.GenericResources {
		if resource.NamedResourceSpec.Kind == o.rt.GPUResource {
			gpus++
		} else if resource.DiscreteResourceSpec.Kind == o.rt.GPUResource {
			gpus += resource.DiscreteResourceSpec.Value
		}
	}
	return int64(o.CPUs)*1e9 <= has.NanoCPUs && o.Memory <= has.MemoryBytes && o.GPUs <= gpus
}

func (s swarm) prepare(ctx context.Context, o *order) (err error) {
	if o.GPUs > 0 && s.rt.GPUResource == "" {
		return failure.New(failure.Limit, "GPUs: %d needed; set the runtime's gpu_resource to the name that its nodes advertise them by", o.GPUs)
	}
	if o.CPUs > 0 || o.Memory > 0 || o.GPUs > 0 {
		nodes, err := inspect[swarmNode](ctx, s.daemon, "node inspect", "node", "ls", "--quiet")
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(nodes, o.fits) {
			return failure.New(failure.Limit, "no node has %d CPUs, %s of memory and %d GPUs; ask for less, or add a node", o.CPUs, Size(o.Memory), o.GPUs)
		}
	}
	o.Workdir, err = s.workdir(ctx, o.Workdir)
	return err
}

// serviceArgs sets no ceiling from the runtime's figures, which may be more than any one node has.
func (o *order) serviceArgs() []string {
	mount := strings.ReplaceAll(o.Workdir, "{{", `{{"{{"}}`) // Swarm reads a mount as a template
	args := slices.Concat([]string{"service", "create", "--quiet", "--no-resolve-image", "--restart-condition=none", "--stop-grace-period=1s"},
		o.containerArgs(mount), option("workdir", o.Workdir),
		option("limit-cpu", amount(o.CPUs)), option("limit-memory", amount(o.Memory)),
		option("reserve-cpu", amount(o.CPUs)), option("reserve-memory", amount(o.Memory)))
	if o.GPUs > 0 {
		args = append(args, "--generic-resource="+o.rt.GPUResource+"="+amount(o.GPUs))
	}
	for _, rule := range o.rt.Constraints {
		args = append(args, "--constraint="+rule)
	}
	return slices.Concat(args, o.rt.RunArgs, []string{"--", o.Image, "-c", hold})
}

func (s swarm) create(ctx context.Context, o *order) error {
	_, err := ask(ctx, s.command(o.serviceArgs()...))
	return startFailure(err)
}

func (s swarm) open(ctx context.Context, o *order) (*lease, error) {
	t, err := s.await(ctx, o)
	if err != nil {
		return nil, err
	}
	node, err := s.node(ctx, t.NodeID)
	if err != nil {
		return nil, err
	}
	container := t.Status.ContainerStatus.ContainerID
	shell, err := node.shell(s.rt, container, node.owner(ctx, o, container))
	if err != nil {
		return nil, err
	}
	if _, err := ask(ctx, shell(":")); err != nil {
		return nil, advise(err, failure.Dropped, "check that the image has sh, and that the runtime's nodes say how ssh reaches the task's node")
	}
	return &lease{
		facts: Facts{Name: o.name, Workdir: o.Workdir, Contained: true}, shell: shell,
		gone:    func(ctx context.Context) bool { return node.stopped(ctx, container) || ended(ctx, s, o.name) },
		release: func(ctx context.Context) error { return s.removeFrom(ctx, node, o.name) },
	}, nil
}

// node returns the daemon that a task runs on, since a manager cannot exec for another.
func (s swarm) node(ctx context.Context, id string) (daemon, error) {
	if info, err := s.info(ctx); err != nil || info.Swarm.NodeID == id {
		return s.daemon, err
	}
	hostname, err := ask(ctx, s.command("node", "inspect", "--format={{.Description.Hostname}}", id))
	if err != nil {
		return daemon{}, advise(err, failure.Dropped, checkDaemon)
	}
	host, err := s.user.Node(s.rt, hostname)
	return daemonOver(host), advise(err, failure.Missing, "mend the runtime's nodes")
}

func (s swarm) remove(ctx context.Context, name string) error {
	return s.removeFrom(ctx, s.daemon, name)
}

// removeFrom waits on the node, where the container outlasts its service.
func (s swarm) removeFrom(ctx context.Context, node daemon, name string) error {
	_, err := ask(ctx, s.command("service", "rm", "--", name))
	if err == nil || says(err, "no such service", "not found") {
		err = untilEmpty(ctx, name, func() *exec.Cmd {
			return node.command("ps", "--all", "--quiet", "--filter=label=com.docker.swarm.service.name="+name)
		})
	}
	return advise(err, failure.Dropped, "remove it with `docker service rm "+name+"`")
}
