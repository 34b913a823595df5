package settings

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/config/suggest"
)

// The backends, as -e and the settings name them.
const (
	SSH            = "ssh"
	Docker         = "docker"
	Swarm          = "swarm"
	Slurm          = "slurm"
	AppleContainer = "apple-container"
)

// Backends returns the backends that can have saved runtimes.
func Backends() []string { return []string{SSH, Docker, Swarm, Slurm, AppleContainer} }

// A Runtime is runtimes.<backend>.<name>; docs/runtimes.md explains each key.
type Runtime struct {
	// Name is "" for this machine's default, and in brackets for an unsaved host.
	Backend, Name, Workdir, Made string
	Fallback, Affinity           []string
	Env                          Variables

	Host, Alias, User, IdentityFile, ProxyJump, Config string
	Port                                               int
	Options                                            map[string]string

	// These are shared by all that the runtime holds at once. 0 is no limit.
	CPUs   float64
	Memory int64
	Most   int // max_containers, max_tasks or max_jobs
	GPUs   []string

	Endpoint, TLSDir, Image, OCIRuntime, NamePrefix string
	RunArgs                                         []string
	GPUMemory                                       int64

	Container, ExecUser string
	ExecEnv             Variables
	ExecWrapper         []string

	GPUResource string
	Constraints []string
	Nodes       map[string]string

	Partition, Account, QOS, Time, Constraint, Via string
	MaxWait                                        time.Duration
}

// String returns the runtime as -e names it.
func (r Runtime) String() string {
	if r.Name == "" {
		return r.Backend
	}
	return r.Backend + "@" + r.Name
}

// Runtime finds what -e calls BACKEND@PROVIDER. With no provider it is this
// machine's own daemon or cluster; ssh also takes [user@host:port].
func (s *Settings) Runtime(backend, provider string) (Runtime, error) {
	if err := checkBackend(backend); err != nil {
		return Runtime{}, err
	}
	var names []string
	for _, saved := range s.Runtimes {
		if saved.Backend == backend && saved.Name == provider {
			return saved, nil
		} else if saved.Backend == backend {
			names = append(names, saved.Name)
		}
	}
	switch {
	case backend == SSH && strings.HasPrefix(provider, "[") && strings.HasSuffix(provider, "]"):
		return Destination(provider[1 : len(provider)-1])
	case backend == SSH && provider == "":
		return Runtime{}, fmt.Errorf("ssh needs a machine; write ssh@NAME for a saved one, or ssh@[user@host:port]")
	case provider == "":
		return Runtime{Backend: backend}, nil
	case backend != SSH && provider == DefaultProvider:
		return Runtime{}, fmt.Errorf("for this machine's own, write %s without @%s", backend, provider)
	}
	next := cmp.Or(suggest.Hint(provider, names), "save one with `hmz runtime add "+backend+" NAME`")
	if backend == SSH {
		next += fmt.Sprintf(" (an unsaved host goes in brackets: ssh@[%.80s])", provider)
	}
	return Runtime{}, fmt.Errorf("there is no %s runtime %.80q; %s", backend, provider, next)
}

// DefaultProvider stands for the runtime without a name in labels and file names.
const DefaultProvider = "local"

func checkBackend(backend string) error {
	if slices.Contains(Backends(), backend) {
		return nil
	}
	return fmt.Errorf("there is no backend %.80q; %s", backend, suggest.Hint(backend, Backends()))
}

// Destination returns the unsaved ssh runtime for [user@]host[:port].
func Destination(text string) (Runtime, error) {
	r := Runtime{Backend: SSH, Name: "[" + text + "]", Host: text}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		r.User, r.Host = text[:at], text[at+1:]
	}
	// A bare IPv6 address has colons and no port.
	if strings.HasPrefix(r.Host, "[") || strings.Count(r.Host, ":") == 1 {
		address := url.URL{Host: r.Host}
		r.Host = address.Hostname()
		r.Port, _ = strconv.Atoi(address.Port())
		if strings.Count(r.Host, ":") == 1 || address.Port() != "" && (r.Port < 1 || r.Port > maxPort) {
			return r, fmt.Errorf("%.80q: a port is a number from 1 to %d", text, maxPort)
		}
	}
	if !isHost(r.Host) {
		return r, fmt.Errorf("%.80q names no host; write user@host:port, where only the host is needed", text)
	}
	return r, nil
}

// isHost refuses what ssh would hand to a shell through %h in a ProxyCommand.
func isHost(host string) bool {
	return host != "" && host[0] != '-' && !strings.ContainsFunc(host, func(c rune) bool {
		return c <= ' ' || strings.ContainsRune("'\"`$\\;&<>|(){}[]*?!,/@#", c)
	})
}

// FallbacksOf returns the runtimes that take over from r, in order. Their own lists are not followed.
func (s *Settings) FallbacksOf(r Runtime) ([]Runtime, error) {
	var all []Runtime
	for _, entry := range r.Fallback {
		backend, name, _ := strings.Cut(entry, ":")
		next, err := s.Runtime(backend, name)
		if err != nil {
			return nil, fmt.Errorf("the fallback of %s: %w", r, err)
		}
		all = append(all, next)
	}
	return all, nil
}

// Node returns the way to a swarm's node: what `nodes` says, else its hostname.
func (s *Settings) Node(swarm Runtime, hostname string) (Runtime, error) {
	way := cmp.Or(swarm.Nodes[hostname], hostname)
	if name, explicit := strings.CutPrefix(way, "ssh:"); explicit {
		return s.Runtime(SSH, name)
	}
	if saved, err := s.Runtime(SSH, way); err == nil {
		return saved, nil
	}
	return Destination(strings.TrimPrefix(way, "ssh://"))
}

// Names reports whether r needs other, as a fallback, an affinity, its endpoint or a node.
func (r Runtime) Names(other Runtime) bool {
	entry := other.Backend + ":" + other.Name
	for _, way := range r.Nodes {
		if other.Backend == SSH && (way == entry || way == other.Name) {
			return true
		}
	}
	return r.Endpoint == entry || slices.Contains(r.Fallback, entry) || slices.Contains(r.Affinity, entry)
}
