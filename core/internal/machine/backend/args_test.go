package backend

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

func holds(t *testing.T, args []string, wanted ...string) {
	t.Helper()
	for _, word := range wanted {
		if !slices.Contains(args, word) {
			t.Errorf("%q is not in %q", word, args)
		}
	}
}

// standIn puts a script on PATH, and returns its folder.
func standIn(t *testing.T, program, script string) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"+script), 0o755))
	use(t, "PATH="+dir+":/usr/bin:/bin")
	return dir
}

func TestSSHArgs(t *testing.T) {
	standIn(t, "ssh", "")
	host := sshHost{
		Alias: "box", Host: "10.0.0.1", Port: 22, IdentityFile: `/a "b"/100%`, Options: map[string]string{"BatchMode": "no", "ConnectTimeout": "3"},
	}
	cmd := host.Shell("echo $A")
	holds(t, cmd.Args, "HostName=10.0.0.1", `IdentityFile="/a \"b\"/100%%"`, "ControlPersist=120")
	at := func(word string) int { return slices.Index(cmd.Args, word) }
	if at("BatchMode=yes") > at("BatchMode=no") || at("ConnectTimeout=3") > at("ConnectTimeout=15") ||
		!slices.Equal(cmd.Args[at("--"):], []string{"--", "box", "exec sh -c '" + login + "' 'echo $A'"}) || !cmd.SysProcAttr.Setsid {
		t.Errorf("args: %q", cmd.Args)
	}
	holds(t, cmd.Env, neverAsk)
	if host.Shell("echo 'a'").Err == nil {
		t.Error("a quote was let through")
	}
	dir, err := socketDir()
	must(t, err)
	must(t, os.Chmod(dir, 0o777))
	if err := host.Shell(":").Err; failure.KindOf(err) != failure.Denied {
		t.Errorf("an open folder gave %v", err)
	}
	for value, shared := range map[string]bool{"": false, "Off\r": false, "0": false, "false": false, "yes": true} {
		if t.Setenv("HUMANIZE_SSH_REUSE", value); slices.Contains(host.Shell(":").Args, "ControlMaster=auto") != shared {
			t.Errorf("HUMANIZE_SSH_REUSE=%q", value)
		}
	}
}

func TestGPUsAreHandedOutOnce(t *testing.T) {
	req := newRequest(settings.Runtime{Name: "a"}, engineOptions{gpus: []string{"0", "1", "2"}}, Want{GPUs: 2, Memory: 1<<20 + 1, Image: "-x"})
	other := func(ids string) []allocation {
		return []allocation{{labels: map[string]string{labelProvider: "b", labelGPUs: ids}}}
	}
	if lack := req.lack(other("0,2")); lack != "GPUs: 2 needed, 1 of 3 free" {
		t.Errorf("lack: %q", lack)
	}
	if lack := req.lack(other("1")); lack != "" {
		t.Fatal(lack)
	}
	args := docker{}.runArgs(req)
	holds(t, args, `--gpus="device=0,2"`, "--label=humanize.gpus=0,2")
	if slices.Contains(args, "--env=NVIDIA_VISIBLE_DEVICES=void") || args[slices.Index(args, "-x")-1] != "--" {
		t.Errorf("args: %q", args)
	}
	holds(t, swarm{swarmOptions: swarmOptions{GPUResource: "gpu"}}.serviceArgs(req), "--generic-resource=gpu=2")
	holds(t, slurm{}.sbatchArgs(req), "--gres=gpu:2", "--mem=2M")
}

func TestNamesFitAService(t *testing.T) {
	name := newRequest(settings.Runtime{}, engineOptions{}, Want{Role: "é/" + strings.Repeat("r", 99)}).name
	if len(name) != 63 || !strings.HasPrefix(name, "humanize-local---r") {
		t.Error(name)
	}
	if name := newRequest(settings.Runtime{}, engineOptions{namePrefix: "team"}, Want{Role: "r"}).name; len(name) != 13 || !strings.HasPrefix(name, "team-") {
		t.Error(name)
	}
}

// An obliging engine removes whatever it is asked to.
type obliging struct{ engine }

func (obliging) remove(context.Context, string) error { return nil }

func TestOnlyTheDeadAreOrphans(t *testing.T) {
	use(t)
	all := strays(t)
	all["from-a-committed-image"] = all["dead-0000000a"]
	for name, labels := range all {
		if got := removeOrphan(t.Context(), obliging{}, allocation{name: name, labels: labels}); got != (name == "dead-0000000a") {
			t.Errorf("%s: removed while it runs: %t", name, got)
		}
	}
	delete(all, "dead-0000000a")
	for name, labels := range all {
		if got := removeOrphan(t.Context(), obliging{}, allocation{name: name, labels: labels, ended: true}); got != (name == "twin-0000000d") {
			t.Errorf("%s: removed once it has stopped: %t", name, got)
		}
	}
}

func TestAnEndpointOverridesTheUsersVariables(t *testing.T) {
	standIn(t, "docker", "")
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	for endpoint, flag := range map[string]string{"tcp://h:1": "--tlskey=/tls/key.pem", "context:c": "--context=c", "ssh://me@[::1]:2": "--host=ssh://[::1]", "local": "ps"} {
		d, err := newDaemon(nobody, daemonOptions{Endpoint: endpoint, TLSDir: "/tls"})
		must(t, err)
		cmd := d.command("ps")
		if holds(t, cmd.Args, flag); slices.Contains(cmd.Env, "DOCKER_TLS_VERIFY=1") != (endpoint == "local") {
			t.Errorf("%s: the variables are wrong", endpoint)
		}
	}
}

func TestWhatCannotBeUsedIsRefused(t *testing.T) {
	use(t, "PATH="+t.TempDir())
	for _, backend := range settings.Backends() {
		rt, err := nobody.Runtime(backend, map[string]string{SSH: "[h]"}[backend])
		must(t, err)
		refuses(t, rt, Want{}, failure.Missing, "is not on PATH")
	}
}

// appleStandIn keeps each container as a file of JSON, and runs commands on this machine.
const appleStandIn = `state=${0%/*}; verb=$1; shift
case $verb in
image) ;;
list) echo "[$(cat "$state"/*.json 2>/dev/null | paste -sd, -)]" ;;
run)
	printf '%s\n' "$@" >"$state/args"
	name=$(sed -n 's/^--name=//p' "$state/args")
	labels=$(sed -n 's/^--label=\([^=]*\)=\(.*\)/"\1":"\2"/p' "$state/args" | paste -sd, -)
	echo "{\"status\":\"running\",\"configuration\":{\"id\":\"$name\",\"labels\":{$labels}}}" >"$state/$name.json"
	if grep -qx broken "$state/args"; then echo 'Error: the VM did not boot' >&2; exit 1; fi ;;
exec) shift 2; exec "$@" ;;
delete) rm "$state/$2.json" ;;
*) exit 64 ;;
esac`

func TestAppleContainerOnAStandIn(t *testing.T) {
	state := standIn(t, "container", appleStandIn)
	rt := runtimeOf(AppleContainer, "", &apple{Most: 1})
	want := Want{Workdir: oddFolder(t), CPUs: 2, Memory: 1 << 30}
	l := take(t, rt, want)
	args, err := os.ReadFile(state + "/args")
	must(t, err)
	holds(t, strings.Split(string(args), "\n"), "--cpus=2", "--memory=1024M", "--volume="+want.Workdir+":"+want.Workdir, defaultImage)
	carries(t, l)
	refuses(t, rt, want, failure.Limit, "is full")
	refuses(t, rt, Want{GPUs: 1}, failure.Limit, "no GPUs")
	queues(t, rt, want, l, "is full")
	refuses(t, rt, Want{Image: "broken"}, failure.Failed, "did not boot")
	if left, _ := filepath.Glob(state + "/*.json"); len(left) > 0 {
		t.Errorf("left: %q", left)
	}
	if info, err := os.Stat(filepath.Join(os.TempDir(), "humanize-"+strconv.Itoa(os.Getuid()), ".apple-container.local.lock")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the lock: %v, %v", info, err)
	}
}
