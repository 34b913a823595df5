package cluster

import _ "embed"

//go:embed docker.sh
var dockerStart string

// An Engine is a real dockerd. Its containers have only loopback, and can mount
// the test's folders.
type Engine struct {
	Env   []string // DOCKER_HOST and DOCKER_CONFIG
	Host  string   // the value of DOCKER_HOST
	Image string   // the only image: busybox and this machine's git

	t T
}

// Docker starts a dockerd.
func Docker(t T) *Engine {
	t.Helper()
	require(t, "dockerd", "docker", "containerd", "busybox", "git")
	b := newBox(t, "--net")
	b.start(dockerStart)
	host := "unix://" + b.path("docker.sock")
	e := &Engine{
		Env:   []string{"DOCKER_HOST=" + host, "DOCKER_CONFIG=" + b.path("client")},
		Host:  host,
		Image: "localhost/hmz-test:1", // a pull would ask no registry
		t:     t,
	}
	b.await(func() error {
		_, err := e.Try("version")
		return err
	})
	e.Run("import", "--change", `CMD ["sh"]`, b.path("image.tar"), e.Image)
	return e
}

// Swarm starts a dockerd that is the only node of a swarm.
func Swarm(t T) *Engine {
	t.Helper()
	e := Docker(t)
	e.Run("swarm", "init", "--advertise-addr", "127.0.0.1", "--listen-addr", "127.0.0.1:2377")
	return e
}

// Run runs docker and returns its trimmed stdout. It fails the test if docker fails.
func (e *Engine) Run(args ...string) string {
	e.t.Helper()
	return mustOutput(e.t, e.Env, find("docker"), args...)
}

// Try is [Engine.Run] for a command that may fail. The error holds its stderr.
func (e *Engine) Try(args ...string) (string, error) {
	return output(e.Env, find("docker"), args...)
}
