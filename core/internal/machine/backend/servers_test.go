package backend

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/hmztest/cluster"
)

func TestRealSSH(t *testing.T) {
	server := cluster.SSH(t, cluster.SSHOptions{})
	use(t, server.Env...)
	// None of a user's habits may get in the way of a link.
	config := filepath.Join(oddFolder(t), "config")
	must(t, os.WriteFile(config, []byte("RequestTTY force\nRemoteCommand tmux\nExitOnForwardFailure yes\nLocalForward /no/such/socket /x\nInclude "+server.Config+"\n"), 0o600))
	must(t, os.WriteFile(server.Home+"/.profile", []byte("export FROM=login\n"), 0o600))
	rt := runtimeOf(SSH, "box", &sshHost{Alias: server.Host, Config: config})
	l := take(t, rt, Want{Workdir: "/~/a"})
	carries(t, l)
	prints(t, l, `echo "$FROM"`, "login")
	if sockets, _ := filepath.Glob(os.Getenv("XDG_RUNTIME_DIR") + "/humanize-ssh-*/*-????????"); len(sockets) != 1 || l.Facts().Workdir != "/~/a" {
		t.Errorf("sockets %q, facts %+v", sockets, l.Facts())
	}
	unsaved, err := SSHHost(server.Address, "", nil)
	must(t, err)
	prints(t, take(t, unsaved, Want{}), "echo $HOME", server.Home)
	hostOf(unsaved).User = "-no body"
	if _, err := Acquire(t.Context(), nobody, unsaved, Want{}); failure.KindOf(err) != failure.Dropped {
		t.Errorf("an odd user gave %v", err)
	}
	server.Down()
	t.Setenv("HUMANIZE_SSH_REUSE", "")
	refuses(t, rt, Want{}, failure.Dropped, "Connection refused")
}

// imageOf makes an image that holds one program, and an entrypoint that it lacks.
func imageOf(t *testing.T, engine *cluster.Engine, program string) string {
	dir, name := t.TempDir(), "localhost/only-"+program
	must(t, exec.Command("sh", "-c", `cd "$1" && mkdir bin && cp "$(command -v busybox)" "bin/$2" && tar cf image.tar bin`, "sh", dir, program).Run())
	engine.Run("import", "--change", `ENTRYPOINT ["/none"]`, dir+"/image.tar", name)
	return name
}

func TestRealDocker(t *testing.T) {
	engine := cluster.Docker(t)
	use(t, engine.Env...)
	for name, labels := range strays(t) {
		engine.Run(slices.Concat([]string{"run", "-dt", "--name=" + name}, labelFlags(labels), []string{engine.Image})...)
	}
	options := &dockerOptions{Image: engine.Image, CPUs: 1, Memory: 1 << 30}
	rt := runtimeOf(Docker, "d.1", options)
	want := Want{Role: "a b", Workdir: oddFolder(t), CPUs: 1, Memory: 64 << 20}
	l := take(t, rt, want)
	carries(t, l)
	prints(t, l, "echo $HOME $NVIDIA_VISIBLE_DEVICES; pwd", "/tmp void\n"+want.Workdir)
	got := engine.Run("inspect", `--format={{.HostConfig.NanoCpus}} {{.HostConfig.Memory}} {{len .Mounts}} {{index .Config.Labels "humanize.role"}}`, l.Facts().Name)
	if got != "1000000000 67108864 1 a b" || !strings.HasPrefix(l.Facts().Name, "humanize-d-1-a-b-") {
		t.Errorf("%s has %s", l.Facts().Name, got)
	}
	refuses(t, rt, want, failure.Limit, "1 needed, 0 of 1 free")
	refuses(t, rt, Want{Memory: 2 << 30, Queue: true}, failure.Limit, "ask for less")
	refuses(t, rt, Want{Workdir: want.Workdir + "/none"}, failure.Missing, "not a folder")
	refuses(t, rt, Want{Image: "localhost/none"}, failure.Missing, "cannot pull")
	queues(t, rt, want, l, "waiting for room")

	bare, none := imageOf(t, engine, "sh"), imageOf(t, engine, "true")
	l = take(t, rt, Want{Image: bare})
	prints(t, l, "echo /bin/*", "/bin/sh")
	must(t, l.Release(t.Context()))
	refuses(t, rt, Want{Image: none}, failure.Missing, "an image that has sh")

	options.Most = 2
	var crowd sync.WaitGroup
	leases := make([]Lease, 4)
	for i := range leases {
		crowd.Go(func() { leases[i], _ = Acquire(t.Context(), nobody, rt, Want{}) })
	}
	crowd.Wait()
	if leases = slices.DeleteFunc(leases, func(l Lease) bool { return l == nil }); len(leases) != 2 {
		t.Errorf("%d of 4 got one of 2 places", len(leases))
	}
	for _, l := range leases {
		must(t, l.Release(t.Context()))
	}

	value, err := settings.ParseValue("", "it's hidden")
	must(t, err)
	borrowed := take(t, runtimeOf(Docker, "", &dockerOptions{
		Container: "host-0000000b", execOptions: execOptions{ExecUser: "12", ExecEnv: settings.Variables{"DOCKER_HOST": value}, ExecWrapper: []string{"env", "W=w"}},
	}), Want{})
	prints(t, borrowed, "echo $(id -u) $W $DOCKER_HOST", "12 w it's hidden")
	if args := borrowed.Shell(":").String(); strings.Contains(args, "hidden") {
		t.Errorf("a value is in %s", args)
	}
	must(t, borrowed.Release(t.Context()))
	refuses(t, BorrowedContainer("", "none", ""), Want{}, failure.Missing, "only borrows")
	refuses(t, runtimeOf(Docker, "", &dockerOptions{daemonOptions: daemonOptions{Endpoint: engine.Host + "x"}}), Want{}, failure.Dropped, "docker.sockx")
	onlyOthers(t, engine.Run("ps", "--all", "--format={{.Names}}"))

	t.Run("over ssh, as the workdir's owner", func(t *testing.T) {
		bin := t.TempDir()
		docker, err := exec.LookPath("docker")
		must(t, err)
		must(t, os.WriteFile(bin+"/docker", []byte("#!/bin/sh\nexec "+docker+" --host "+engine.Host+" system dial-stdio\n"), 0o755))
		server := cluster.SSH(t, cluster.SSHOptions{Path: []string{bin}})
		user := &settings.Settings{Runtimes: []settings.Runtime{runtimeOf(SSH, "box", &sshHost{Alias: server.Host, Config: server.Config})}}
		must(t, os.Mkdir(server.Home+"/w", 0o755))
		const withWorktree = `cd "$1"; git init -q; git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m m
			git worktree add -q ../mine; chown -R 12:34 .`
		must(t, exec.Command("sh", "-ec", withWorktree, "sh", server.Home+"/w").Run())
		t.Setenv("DOCKER_HOST", engine.Host+"x")
		options.Endpoint = "ssh:box"
		l, err := Acquire(t.Context(), user, rt, Want{Workdir: "/~/w"})
		must(t, err)
		prints(t, l, "echo $(id -u):$(id -g) $PWD", "12:34 "+server.Home+"/w")
		prints(t, l, "git worktree prune -v 2>&1 | grep -c Removing; cat .git/worktrees/mine/HEAD", "1\nref: refs/heads/mine")
		must(t, l.Release(t.Context()))
		if _, err := Acquire(t.Context(), user, rt, Want{Workdir: server.Home + "/none"}); failure.KindOf(err) != failure.Missing {
			t.Errorf("a missing workdir gave %v", err)
		}
		onlyOthers(t, engine.Run("ps", "--all", "--format={{.Names}}"))
	})
}

func TestRealSwarm(t *testing.T) {
	engine := cluster.Swarm(t)
	use(t, engine.Env...)
	for name, labels := range strays(t) {
		engine.Run(slices.Concat([]string{"service", "create", "-d", "--replicas=0", "--no-resolve-image", "--name=" + name}, labelFlags(labels), []string{engine.Image})...)
	}
	options := &swarmOptions{Image: engine.Image}
	rt := runtimeOf(Swarm, "", options)
	info, err := daemon{}.info(t.Context())
	must(t, err)
	want := Want{Role: "try", Workdir: oddFolder(t), CPUs: info.NCPU}
	want.Workdir += "/{{.x}}"
	must(t, os.Mkdir(want.Workdir, 0o755))
	want.Image = imageOf(t, engine, "sh")
	l := take(t, rt, want)
	prints(t, l, "pwd", want.Workdir)
	want.Image = ""
	other := take(t, rt, Want{})
	carries(t, other)
	must(t, other.Release(t.Context()))
	refuses(t, rt, Want{CPUs: info.NCPU + 1, Queue: true}, failure.Limit, "no node has")
	refuses(t, rt, Want{Workdir: want.Workdir + "/none"}, failure.Missing, "does not exist")
	queues(t, rt, want, l, "insufficient resources")
	options.Constraints = []string{"node.hostname==nowhere"}
	refuses(t, rt, Want{Queue: true}, failure.Limit, "constraints not satisfied")
	onlyOthers(t, engine.Run("service", "ls", "--format={{.Name}}")+"\n"+engine.Run("ps", "--all", "--quiet"))
}

func TestRealSlurm(t *testing.T) {
	scheduler := cluster.Slurm(t)
	use(t, append(scheduler.Env, "SOME_KEY=stays-here", "SLURM_NTASKS=3")...)
	for name, labels := range strays(t) {
		comment := url.Values{}
		for label, value := range labels {
			comment.Set(label, value)
		}
		scheduler.Run("sbatch", "--hold", "--job-name="+name, "--comment="+comment.Encode(), "--wrap=true")
	}
	rt := runtimeOf(Slurm, "hpc", &slurm{})
	want := Want{Role: "a|b&c", CPUs: 3, Memory: 1 << 30}
	l := take(t, rt, want)
	carries(t, l)
	prints(t, l, `echo "$SOME_KEY$HOME $SLURM_CPUS_PER_TASK"`, os.Getenv("HOME")+" 3")
	refuses(t, rt, Want{CPUs: 5, Queue: true}, failure.Limit, "ask for less")
	refuses(t, runtimeOf(Slurm, "hpc", &slurm{Most: 1}), want, failure.Limit, "is full")
	refuses(t, runtimeOf(Slurm, "", &slurm{MaxWait: time.Millisecond}), want, failure.Limit, "max_wait")
	refuses(t, runtimeOf(Slurm, "", &slurm{Partition: "-x y"}), want, failure.Failed, "nvalid partition")
	queues(t, rt, want, l, "is pending")
	onlyOthers(t, scheduler.Run("squeue", "--noheader", "--format=%j"))
}
