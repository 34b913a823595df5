package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/sdk/plugin/failure"
)

// A daemon is the way to one Docker engine.
type daemon struct {
	flags []string // none for the one that the user's own variables choose
	ssh   *sshHost
}

func newDaemon(user *settings.Settings, rt settings.Runtime) (daemon, error) {
	scheme, rest, _ := strings.Cut(rt.Endpoint, ":")
	switch scheme {
	case "", "local":
		return daemon{}, nil
	case "context":
		return daemon{flags: option("context", rest)}, nil
	case "ssh":
		if address, unsaved := strings.CutPrefix(rest, "//"); unsaved {
			rest = "[" + address + "]"
		}
		host, err := user.Runtime(settings.SSH, rest)
		return daemonOver(host), advise(err, failure.Missing, "mend the runtime's endpoint")
	}
	d := daemon{flags: option("host", rt.Endpoint)}
	if dir := localPath(rt.TLSDir); dir != "" {
		d.flags = append(d.flags, "--tlsverify", "--tlscacert="+dir+"/ca.pem", "--tlscert="+dir+"/cert.pem", "--tlskey="+dir+"/key.pem")
	}
	return d, nil
}

func daemonOver(rt settings.Runtime) daemon {
	host := &sshHost{rt: rt}
	address := host.destination()
	if strings.Contains(address, ":") {
		address = "[" + address + "]"
	}
	return daemon{flags: option("host", "ssh://"+address), ssh: host}
}

func (d daemon) command(args ...string) *exec.Cmd {
	chooses := []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"}
	env := environ(func(name string) bool { return d.flags == nil || !slices.Contains(chooses, name) })
	cmd := command(append(env, neverAsk), "docker", slices.Concat(d.flags, args)...)
	if d.ssh != nil {
		dir, err := d.shim()
		cmd.Env, cmd.Err = append(cmd.Env, "PATH="+dir+":"+os.Getenv("PATH")), cmp.Or(cmd.Err, err)
	}
	return cmd
}

// shim returns a folder with an `ssh` that adds the host's options, which docker has no flag for.
func (d daemon) shim() (string, error) {
	options, err := d.ssh.options()
	if err != nil {
		return "", err
	}
	for i, word := range options {
		options[i] = shellescape.Quote(word)
	}
	script := "#!/bin/sh\nPATH=${PATH#*:}\nexec ssh " + strings.Join(options, " ") + " \"$@\"\n"
	machineDir, err := paths.Machine()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(machineDir, "docker-ssh", digest(script)[:16])
	// The touch keeps a cleaner of temporary files away.
	if now := time.Now(); os.Chtimes(dir+"/ssh", now, now) == nil {
		return dir, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// A child forked during the write would hold the file open, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return dir, atomicfile.Write(dir+"/ssh", []byte(script), 0o700)
}

// here reports whether the daemon sees this machine's files.
func (d daemon) here(ctx context.Context) bool {
	address := os.Getenv("DOCKER_HOST")
	if len(d.flags) > 0 {
		address = strings.TrimPrefix(d.flags[0], "--host=")
	}
	if address == "" || strings.HasPrefix(address, "--context=") {
		address, _ = ask(ctx, d.command("context", "inspect", "--format={{.Endpoints.docker.Host}}"))
	}
	return address == "" || strings.HasPrefix(address, "unix://")
}

type daemonInfo struct {
	NCPU            int
	MemTotal        int64
	SecurityOptions []string
	ServerErrors    []string
	Swarm           struct {
		NodeID           string
		ControlAvailable bool
	}
}

const checkDaemon = "check that the daemon runs and that you may use it"

func (d daemon) info(ctx context.Context) (info daemonInfo, err error) {
	text, err := ask(ctx, d.command("info", "--format={{json .}}"))
	unreadable := json.Unmarshal([]byte(text), &info)
	if len(info.ServerErrors) > 0 { // some clients exit with 0 all the same
		return info, failure.New(failure.Dropped, "%s; %s", strings.Join(strings.Fields(info.ServerErrors[0]), " "), checkDaemon)
	}
	return info, advise(cmp.Or(err, unreadable), failure.Dropped, checkDaemon)
}

// stopped reports whether the daemon says that a container does not run.
func (d daemon) stopped(ctx context.Context, container string) bool {
	running, err := ask(ctx, d.command("container", "inspect", "--format={{.State.Running}}", "--", container))
	return running == "false" || says(err, "no such container")
}
