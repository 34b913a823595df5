package backend

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"hmz.local/core/internal/config/settings"
)

func TestAContainerGetsAHomeAndNoGPUUnasked(t *testing.T) {
	holds(t, docker{}.runArgs(newRequest(settings.Runtime{Name: "a"}, engineOptions{}, Want{})), "--env=HOME=/tmp", "--env=NVIDIA_VISIBLE_DEVICES=void")
}

func TestDockerHostSaysWhetherTheDaemonIsHere(t *testing.T) {
	standIn(t, "docker", "")
	for address, want := range map[string]bool{"": true, "unix:///gone.sock": true, "tcp://127.0.0.1:1": false, "ssh://box": false} {
		if t.Setenv("DOCKER_HOST", address); (daemon{}).here(t.Context()) != want {
			t.Errorf("DOCKER_HOST=%s: want here = %t", address, want)
		}
	}
}

func TestAContainersLabels(t *testing.T) {
	host, err := os.Hostname()
	must(t, err)
	holds(t, docker{}.runArgs(newRequest(settings.Runtime{Name: "a"}, engineOptions{}, Want{Role: "r", CPUs: 2, Memory: 1024})),
		fmt.Sprint("--label=humanize=", os.Getuid()), fmt.Sprint("--label=humanize.pid=", os.Getpid()), "--label=humanize.host="+host,
		"--label=humanize.provider=a", "--label=humanize.role=r", "--label=humanize.cpus=2", "--label=humanize.memory=1024")
}

func TestDockerOverSSHHasAShimAndNoneOfTheUsersChoices(t *testing.T) {
	standIn(t, "docker", "")
	choices := []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"}
	for _, name := range choices {
		t.Setenv(name, "mine")
	}
	cmd := daemonOver(&sshHost{Host: "box"}).command("ps")
	shims, _ := filepath.Glob(os.TempDir() + "/humanize-*/docker-ssh/????????????????/ssh")
	if cmd.Err != nil || len(shims) != 1 {
		t.Fatalf("got the shims %q, and %v", shims, cmd.Err)
	}
	holds(t, cmd.Env, "SSH_ASKPASS_REQUIRE=never", "PATH="+filepath.Dir(shims[0])+":"+os.Getenv("PATH"))
	for _, name := range choices {
		if slices.Contains(cmd.Env, name+"=mine") {
			t.Errorf("docker gets %s", name)
		}
	}
}
