package backend

import (
	"testing"

	"hmz.local/core/internal/settings"
)

func TestAContainerGetsAHomeAndNoGPUUnasked(t *testing.T) {
	holds(t, newOrder(settings.Runtime{Name: "a"}, Want{}).dockerArgs(), "--env=HOME=/tmp", "--env=NVIDIA_VISIBLE_DEVICES=void")
}

func TestDockerHostSaysWhetherTheDaemonIsHere(t *testing.T) {
	standIn(t, "docker", "")
	for address, want := range map[string]bool{"": true, "unix:///gone.sock": true, "tcp://127.0.0.1:1": false, "ssh://box": false} {
		if t.Setenv("DOCKER_HOST", address); (daemon{}).here(t.Context()) != want {
			t.Errorf("DOCKER_HOST=%s: want here = %t", address, want)
		}
	}
}
