package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/hmztest/cluster"
)

// A target is a real machine, as a project reaches it.
type target struct {
	spec string        // as -e takes it, less the workdir
	left func() string // the containers, services or jobs that are there now
}

func sshTarget(t *testing.T, p *rig.Project) (target, *cluster.SSHServer) {
	server := cluster.SSH(t, cluster.SSHOptions{Chatter: "Welcome!\nYou have no mail"})
	p.Setenv("PATH", server.Bin+":"+p.Getenv("PATH"))
	p.Setenv("HUMANIZE_SSH_REUSE", "off") // a shared connection would outlast the test
	return target{spec: "ssh@[" + server.Host + "]", left: func() string { return "" }}, server
}

// targetFor starts a backend's server. Three or four instances fit on it.
func targetFor(t *testing.T, p *rig.Project, backend string) target {
	t.Helper()
	save := func(env []string, keys string) string {
		p.Env = append(p.Env, env...)
		must(t, os.WriteFile(filepath.Join(p.Home, ".hmz", "settings.yaml"), fmt.Appendf(nil, "runtimes: {%s: {test: {%s}}}", backend, keys), 0o600))
		return backend + "@test"
	}
	switch backend {
	case "ssh":
		reached, _ := sshTarget(t, p)
		return reached
	case "docker":
		engine := cluster.Docker(t)
		return target{save(engine.Env, fmt.Sprintf("image: %q, max_containers: 3", engine.Image)), func() string { return engine.Run("ps", "-aq") }}
	case "swarm":
		engine := cluster.Swarm(t)
		return target{save(engine.Env, fmt.Sprintf("image: %q, max_tasks: 3", engine.Image)), func() string { return engine.Run("service", "ls", "-q") + engine.Run("ps", "-q") }}
	case "slurm":
		scheduler := cluster.Slurm(t)
		return target{save(scheduler.Env, ""), func() string { return scheduler.Run("squeue", "-h") }}
	}
	return target{spec: "local", left: func() string { return "" }}
}

// killAt kills `hmz exec args...` once a file is there.
func killAt(t *testing.T, p *rig.Project, file string, args ...string) {
	t.Helper()
	run, ended := startDoomed(t, p, args...), make(chan []printed, 1)
	go func() { ended <- run.read(nil) }()
	waitUntil(t, file+" is there", func() bool { return there(file) || len(ended) > 0 })
	run.kill()
	lines := <-ended
	if code, stderr := run.wait(); code != -1 {
		t.Fatalf("it ended by itself, with %d:\n%s\n%+v", code, stderr, lines[max(0, len(lines)-3):])
	}
}

func there(pattern string) bool {
	found, _ := filepath.Glob(pattern)
	return len(found) > 0
}

// filesUnder lists the regular files in some folders, which may be missing.
func filesUnder(dirs ...string) string {
	var names []string
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(name string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				names = append(names, name)
			}
			return nil
		})
	}
	return strings.Join(names, "\n")
}
