package backend

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/config/bytesize"
	"hmz.local/core/internal/config/settings"
)

func TestRuntimesAsPeopleSaveThem(t *testing.T) {
	saved(t, "\ufeff"+strings.ReplaceAll(`runtimes:
  ssh:
    box: {alias: box, port: "2222", workdir: ~/src, options: {Compression: yes}, user: "", proxy_jump: null}
  docker:
    gpu: &gpu
      endpoint: ssh:box # the big one
      memory: 1.5 GiB
      gpus: 0,1
      run_args: --shm-size 1g
      fallback: slurm:hpc
    small: {<<: *gpu, memory: 17179869184, cpus: 0.5, gpus: [2]}
    plain:
  swarm:
    farm: {nodes: {a: box, b: "me@b:22"}}
  slurm:
    hpc: {time: 1:30:00, max_wait: 90, python: python3, fallback: [], env: {A: 1}}
  apple-container:
`, "\n", "\r\n"))
	s, err := settings.Load()
	must(t, err)
	find := func(backend, name string) settings.Runtime {
		r, err := s.Runtime(backend, name)
		must(t, err)
		return r
	}
	box, gpu, small, hpc := find(SSH, "box"), find(Docker, "gpu"), find(Docker, "small"), find(Slurm, "hpc")
	next, err := s.FallbacksOf(gpu)
	must(t, err)
	node := func(hostname string) string {
		r, err := find(Swarm, "farm").BackendOptions.(*swarmOptions).nodeHost(s, hostname)
		must(t, err)
		return r.String()
	}
	got := []any{hostOf(box).Port, box.Workdir, hostOf(box).Options["Compression"], dockerOf(gpu).Memory, dockerOf(gpu).GPUs, dockerOf(gpu).RunArgs, dockerOf(small).Memory, dockerOf(small).CPUs, dockerOf(small).Endpoint,
		hpc.BackendOptions.(*slurm).Time, hpc.BackendOptions.(*slurm).MaxWait, len(hpc.Env), next[0].String(), find(Docker, "plain").String(), find(Swarm, "").String(), node("a"), node("b"), node("c")}
	want := []any{2222, "/~/src", "yes", int64(3 << 29), []string{"0", "1"}, []string{"--shm-size", "1g"}, int64(16 << 30), 0.5, "ssh:box",
		"1:30:00", 90 * time.Second, 1, "slurm@hpc", "docker@plain", "swarm", "ssh@box", "ssh@[me@b:22]", "ssh@[c]"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if _, err := s.Runtime(Docker, "gpus"); err == nil || !strings.Contains(err.Error(), `did you mean "gpu"`) {
		t.Error(err)
	}
}

func TestRuntimeFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"dokcer: {}":                                      `did you mean "docker"`,
		"docker: {a b: {}}":                               "cannot name a runtime",
		"docker: {a: {imgae: x}}":                         `did you mean "image"`,
		"docker: {a: {image: --privileged}}":              "an image's name",
		"docker: {a: {memory: 16}}":                       "in bytes",
		"docker: {a: {memory: lots}}":                     "no size",
		"docker: {a: {cpus: .nan}}":                       "a number from 0",
		"docker: {a: {max_containers: [1]}}":              "whole number",
		"docker: {a: {gpus: all}}":                        "each GPU's id",
		"docker: {a: {endpoint: 'tcp://h'}}":              "tcp://HOST:PORT",
		"docker: {a: {tls_dir: /x}}":                      "only with",
		"docker: {a: {container: c, cpus: 1}}":            "borrowed",
		"docker: {a: {fallback: [box]}}":                  "BACKEND:NAME",
		"docker: {a: {fallback: 'docker:a'}}":             "its own fallback",
		"docker: {a: {workdir: src}}":                     "whole path",
		"ssh: {a: {user: me}}":                            "give host",
		"ssh: {a: {host: -oProxyCommand=x}}":              "host's name",
		"ssh: {a: {host: h, port: 70000}}":                "at most",
		"ssh: {a: {host: h, options: {identityFILE: x}}}": "write identity_file",
		"swarm: {a: {constraints: [a=b]}}":                "a==b",
		"slurm: {a: {via: udp}}":                          "srun or tcp",
	} {
		saved(t, "runtimes:\n  "+text)
		if _, err := settings.Load(); err == nil || !strings.Contains(err.Error(), "settings.yaml:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestDestination(t *testing.T) {
	for text, want := range map[string][]any{
		"h": {"", "h", 0}, "a@b@h:22": {"a@b", "h", 22}, "::1": {"", "::1", 0}, "me@[fe80::1%en0]:2": {"me", "fe80::1%en0", 2},
		"": nil, "me@": nil, "-oX=y": nil, "a b": nil, "h:0": nil, "h:x": nil, "h:99999": nil, "$(x)": nil,
	} {
		r, err := parseDestination(text)
		if (err != nil) != (want == nil) || err == nil && !reflect.DeepEqual([]any{r.User, r.Host, r.Port}, want) {
			t.Errorf("%q: %+v, %v", text, r, err)
		}
	}
}

func dockerOf(rt settings.Runtime) *dockerOptions { return rt.BackendOptions.(*dockerOptions) }

// saved makes text the user's settings.
func saved(t *testing.T, text string) {
	home := t.TempDir()
	t.Setenv("HUMANIZE_HOME", home)
	must(t, os.WriteFile(filepath.Join(home, "settings.yaml"), []byte(text), 0o600))
}

// Help and the forms show the backends and their keys in this order.
func TestEachBackendListsItsKeys(t *testing.T) {
	var got []string
	for _, name := range settings.Backends() {
		got = append(got, name+": "+strings.TrimPrefix(strings.Join(settings.RuntimeKeys(name), " "), "workdir fallback affinity made env "))
	}
	want := []string{
		"ssh: host alias user port identity_file proxy_jump config options",
		"docker: endpoint tls_dir image runtime run_args name_prefix cpus memory gpus gpu_memory max_containers exec_user exec_env exec_wrapper container",
		"swarm: endpoint tls_dir image run_args name_prefix cpus memory gpu_resource constraints max_tasks nodes",
		"slurm: partition account qos time constraint via run_args cpus memory max_jobs max_wait python",
		"apple-container: image run_args cpus memory max_containers",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// A flow and a runtime that write the same size must mean the same number of bytes.
func TestAFractionalSizeFitsItself(t *testing.T) {
	saved(t, "runtimes: {docker: {a: {memory: 1.1G}}}")
	s, err := settings.Load()
	must(t, err)
	needed, err := bytesize.Parse("1.1G")
	must(t, err)
	rt := s.Runtimes[0]
	if lack := newRequest(rt, dockerOf(rt).common(), Want{Memory: needed}).lack(nil); lack != "" {
		t.Error(lack)
	}
}
