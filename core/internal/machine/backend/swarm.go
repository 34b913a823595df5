package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/config/bytesize"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// Swarm is the backend that gives each lease a Docker Swarm service of one task.
const Swarm = "swarm"

func init() {
	settings.RegisterBackend(settings.Backend{Name: Swarm, Rank: 3, NewOptions: func() settings.BackendOptions { return &swarmOptions{} }})
}

type swarmOptions struct {
	daemonOptions
	Image       string            `yaml:"image"`
	RunArgs     []string          `yaml:"run_args" as:"command"`
	NamePrefix  string            `yaml:"name_prefix"`
	CPUs        float64           `yaml:"cpus"`
	Memory      int64             `yaml:"memory"`
	GPUResource string            `yaml:"gpu_resource"`
	Constraints []string          `yaml:"constraints"`
	Most        int               `yaml:"max_tasks"`
	Nodes       map[string]string `yaml:"nodes"` // how ssh reaches each node, by hostname
}

func (s swarmOptions) common() engineOptions {
	return engineOptions{image: s.Image, namePrefix: s.NamePrefix, runArgs: s.RunArgs, cpus: s.CPUs, memory: s.Memory, most: s.Most}
}

func (s swarmOptions) CheckKey(key string) error {
	switch key {
	case "endpoint":
		return s.checkEndpoint()
	case "tls_dir":
		return settings.CheckWholePath(s.TLSDir)
	case "constraints":
		malformed := func(rule string) bool { return strings.Index(rule, "==") <= 0 && strings.Index(rule, "!=") <= 0 }
		return settings.Require(!slices.ContainsFunc(s.Constraints, malformed), "write each as a==b or a!=b")
	}
	return s.common().checkKey(key)
}

func (s swarmOptions) View() settings.RuntimeView { return s.common().view(s.Endpoint) }

func (s swarmOptions) Uses() []string {
	uses := s.daemonOptions.Uses()
	for _, way := range s.Nodes {
		uses = append(uses, "ssh:"+strings.TrimPrefix(way, "ssh:"))
	}
	return uses
}

// nodeHost returns how ssh reaches a node: as `nodes` says, or else by its hostname.
// A saved ssh runtime of that name comes before an address.
func (s swarmOptions) nodeHost(user *settings.Settings, hostname string) (settings.Runtime, error) {
	way := cmp.Or(s.Nodes[hostname], hostname)
	name, explicit := strings.CutPrefix(way, "ssh:")
	saved, err := user.Runtime(SSH, name)
	if err == nil || explicit {
		return saved, err
	}
	return SSHHost(way, "", nil)
}

func (s swarmOptions) acquire(ctx context.Context, user *settings.Settings, rt settings.Runtime, want Want) (Lease, error) {
	manager, err := newDaemon(user, s.daemonOptions)
	if err != nil {
		return nil, err
	}
	return acquireFrom(ctx, swarm{manager, s, user}, newRequest(rt, s.common(), want))
}

// swarm is the engine of a [Swarm] runtime. Its daemon is a manager of the swarm.
type swarm struct {
	daemon
	swarmOptions
	user *settings.Settings
}

// inspect runs a listing of ids, and decodes what `docker KIND inspect` says of them.
func inspect[T any](ctx context.Context, d daemon, kind string, listing ...string) (all []T, err error) {
	text, err := ask(ctx, d.command(listing...))
	if err == nil && text != "" {
		text, err = ask(ctx, d.command(slices.Concat(strings.Fields(kind), strings.Fields(text))...))
		if says(err, "no such", "not found") { // one was removed since the listing; the others are still printed
			err = nil
		}
		if err == nil && text != "" {
			err = json.Unmarshal([]byte(text), &all)
		}
	}
	return all, advise(err, failure.Dropped, "check that the endpoint is a running manager of the swarm")
}

func (s swarm) list(ctx context.Context) (all []allocation, err error) {
	services, err := inspect[struct {
		Spec struct {
			Name   string
			Labels map[string]string
		}
	}](ctx, s.daemon, "service inspect", "service", "ls", "--quiet", "--filter=label="+labelUser)
	for _, service := range services {
		all = append(all, allocation{name: service.Spec.Name, labels: service.Spec.Labels})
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

// fits reports whether the node could meet want if it were idle. Nodes advertise their GPUs as gpuResource.
func (node swarmNode) fits(want Want, gpuResource string) bool {
	has := node.Description.Resources
	gpus := 0
	for _, resource := range has.GenericResources {
		if resource.NamedResourceSpec.Kind == gpuResource {
			gpus++
		} else if resource.DiscreteResourceSpec.Kind == gpuResource {
			gpus += resource.DiscreteResourceSpec.Value
		}
	}
	return int64(want.CPUs)*1e9 <= has.NanoCPUs && want.Memory <= has.MemoryBytes && want.GPUs <= gpus
}

func (s swarm) prepare(ctx context.Context, req *request) (err error) {
	if req.GPUs > 0 && s.GPUResource == "" {
		return failure.New(failure.Limit, "GPUs: %d needed; set the runtime's gpu_resource to the name that its nodes advertise them by", req.GPUs)
	}
	if req.CPUs > 0 || req.Memory > 0 || req.GPUs > 0 {
		nodes, err := inspect[swarmNode](ctx, s.daemon, "node inspect", "node", "ls", "--quiet")
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(nodes, func(node swarmNode) bool { return node.fits(req.Want, s.GPUResource) }) {
			return failure.New(failure.Limit, "no node has %d CPUs, %s of memory and %d GPUs; ask for less, or add a node", req.CPUs, bytesize.Format(req.Memory), req.GPUs)
		}
	}
	req.Workdir, err = s.workdir(ctx, req.Workdir)
	return err
}

// serviceArgs limits the task only to what was asked for. The runtime's own
// limits are for the whole swarm, and may be more than any one node has.
func (s swarm) serviceArgs(req *request) []string {
	mount := strings.ReplaceAll(req.Workdir, "{{", `{{"{{"}}`) // Swarm reads a mount as a Go template, so {{ must be escaped
	args := slices.Concat([]string{"service", "create", "--quiet", "--no-resolve-image", "--restart-condition=none", "--stop-grace-period=1s"},
		req.containerArgs(mount), option("workdir", req.Workdir),
		option("limit-cpu", amount(req.CPUs)), option("limit-memory", amount(req.Memory)),
		option("reserve-cpu", amount(req.CPUs)), option("reserve-memory", amount(req.Memory)))
	if req.GPUs > 0 {
		args = append(args, "--generic-resource="+s.GPUResource+"="+amount(req.GPUs))
	}
	for _, rule := range s.Constraints {
		args = append(args, "--constraint="+rule)
	}
	return slices.Concat(args, s.RunArgs, []string{"--", req.Image, "-c", keepAlive})
}

func (s swarm) create(ctx context.Context, req *request) error {
	_, err := ask(ctx, s.command(s.serviceArgs(req)...))
	return startFailure(err)
}

func (s swarm) open(ctx context.Context, req *request) (*lease, error) {
	t, err := s.await(ctx, req)
	if err != nil {
		return nil, err
	}
	node, err := s.node(ctx, t.NodeID)
	if err != nil {
		return nil, err
	}
	container := t.Status.ContainerStatus.ContainerID
	shell, err := node.shell(container, execOptions{ExecUser: node.owner(ctx, req, container)})
	if err != nil {
		return nil, err
	}
	if _, err := ask(ctx, shell(":")); err != nil {
		return nil, advise(err, failure.Dropped, "check that the image has sh, and that the runtime's nodes say how ssh reaches the task's node")
	}
	return &lease{
		facts: Facts{Name: req.name, Workdir: req.Workdir, Contained: true}, shell: shell,
		gone:    func(ctx context.Context) bool { return node.stopped(ctx, container) || ended(ctx, s, req.name) },
		release: func(ctx context.Context) error { return s.removeFrom(ctx, node, req.name) },
	}, nil
}

// node returns the daemon of a node. `docker exec` must go there, since a manager cannot reach another node's containers.
func (s swarm) node(ctx context.Context, id string) (daemon, error) {
	if info, err := s.info(ctx); err != nil || info.Swarm.NodeID == id {
		return s.daemon, err
	}
	hostname, err := ask(ctx, s.command("node", "inspect", "--format={{.Description.Hostname}}", id))
	if err != nil {
		return daemon{}, advise(err, failure.Dropped, checkDaemon)
	}
	host, err := s.nodeHost(s.user, hostname)
	if err != nil {
		return daemon{}, advise(err, failure.Missing, "mend the runtime's nodes")
	}
	return daemonOver(hostOf(host)), nil
}

func (s swarm) remove(ctx context.Context, name string) error {
	return s.removeFrom(ctx, s.daemon, name)
}

// removeFrom removes a service, and waits until its container has left the node, which takes longer.
func (s swarm) removeFrom(ctx context.Context, node daemon, name string) error {
	_, err := ask(ctx, s.command("service", "rm", "--", name))
	if err == nil || says(err, "no such service", "not found") {
		err = untilEmpty(ctx, name, func() *exec.Cmd {
			return node.command("ps", "--all", "--quiet", "--filter=label=com.docker.swarm.service.name="+name)
		})
	}
	return advise(err, failure.Dropped, "remove it with `docker service rm "+name+"`")
}

const scheduleTimeout = 30 * time.Second

type task struct {
	NodeID string
	Status struct {
		State, Message, Err string
		ContainerStatus     struct{ ContainerID string }
	}
}

// await follows a service's task until it runs.
func (s swarm) await(ctx context.Context, req *request) (t task, err error) {
	since := time.Now() // reset while the request queues for room, which has no time limit
	err = poll(ctx, func() (bool, error) {
		tasks, err := inspect[task](ctx, s.daemon, "inspect --type=task", "service", "ps", "--quiet", req.name)
		if err != nil {
			return false, err
		}
		if len(tasks) > 0 {
			t = tasks[0]
		}
		reason := cmp.Or(t.Status.Err, t.Status.Message, "the swarm made no task")
		full := strings.Contains(reason, "insufficient resources")
		switch t.Status.State {
		case "running":
			return true, nil
		case "complete", "failed", "rejected", "shutdown", "orphaned", "remove":
			return false, startFailure(errors.New("the task is " + t.Status.State + ": " + reason))
		case "", "new", "allocated", "pending":
			if t.Status.Err != "" {
				req.tell("waiting for a node: " + reason)
			}
			if full && req.Queue {
				since = time.Now()
			}
			never := !full && strings.Contains(reason, "constraints not satisfied") && !strings.Contains(reason, "not available")
			if never || time.Since(since) > scheduleTimeout {
				return false, failure.New(failure.Limit, "%s; ask for less, or check the runtime's constraints and `docker node ls`", reason)
			}
		default:
			if time.Since(since) > startTimeout {
				return false, failure.New(failure.Dropped, "the task is still %s after %s; pull %s on the nodes first", t.Status.State, startTimeout, req.Image)
			}
			if time.Since(since) > scheduleTimeout {
				req.tell("the task is " + t.Status.State)
			}
		}
		return false, nil
	})
	return t, err
}
