package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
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

// daemonOptions say how to reach a Docker daemon. The docker and swarm backends share them.
type daemonOptions struct {
	Endpoint string `yaml:"endpoint"`
	TLSDir   string `yaml:"tls_dir"`
}

func (d daemonOptions) checkEndpoint() error {
	scheme, rest, _ := strings.Cut(d.Endpoint, ":")
	address, isURL := strings.CutPrefix(rest, "//")
	_, port, _ := net.SplitHostPort(address)
	switch {
	case scheme == "ssh" && isURL:
		_, err := parseDestination(address)
		return err
	case d.Endpoint == "local",
		scheme == "unix" && strings.HasPrefix(rest, "///"),
		scheme == "tcp" && isURL && port != "",
		(scheme == "ssh" || scheme == "context") && paths.IsName(rest):
		return nil
	}
	return errors.New("write local, unix:///PATH, tcp://HOST:PORT, ssh://USER@HOST:PORT, ssh:RUNTIME or context:NAME")
}

func (d daemonOptions) Check() error {
	return settings.Require(d.TLSDir == "" || strings.HasPrefix(d.Endpoint, "tcp://"), "tls_dir goes only with an endpoint tcp://HOST:PORT")
}

func (d daemonOptions) Uses() []string { return []string{d.Endpoint} }

func (d daemonOptions) CheckUses(user *settings.Settings) error {
	if name, found := strings.CutPrefix(d.Endpoint, "ssh:"); found && !strings.HasPrefix(name, "//") {
		if _, err := findHost(user, name); err != nil {
			return fmt.Errorf("endpoint: %w", err)
		}
	}
	return nil
}

// A daemon runs the docker client against one Docker daemon.
type daemon struct {
	flags []string // they choose the daemon; if nil, the user's own variables do
	ssh   *sshHost // the daemon's host, if ssh reaches it
}

func newDaemon(user *settings.Settings, options daemonOptions) (daemon, error) {
	scheme, rest, _ := strings.Cut(options.Endpoint, ":")
	switch scheme {
	case "", "local":
		return daemon{}, nil
	case "context":
		return daemon{flags: option("context", rest)}, nil
	case "ssh":
		if address, unsaved := strings.CutPrefix(rest, "//"); unsaved {
			rest = "[" + address + "]"
		}
		host, err := findHost(user, rest)
		if err != nil {
			return daemon{}, advise(err, failure.Missing, "mend the runtime's endpoint")
		}
		return daemonOver(host), nil
	}
	d := daemon{flags: option("host", options.Endpoint)}
	if dir := localPath(options.TLSDir); dir != "" {
		d.flags = append(d.flags, "--tlsverify", "--tlscacert="+dir+"/ca.pem", "--tlscert="+dir+"/cert.pem", "--tlskey="+dir+"/key.pem")
	}
	return d, nil
}

func daemonOver(host *sshHost) daemon {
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
		cmd.Env = append(cmd.Env, "PATH="+dir+":"+os.Getenv("PATH"))
		cmd.Err = cmp.Or(cmd.Err, err)
	}
	return cmd
}

// shim returns a folder for docker's PATH, with an `ssh` script that adds the host's options. docker has no flag for them.
func (d daemon) shim() (string, error) {
	options, err := d.ssh.options()
	if err != nil {
		return "", err
	}
	script := "#!/bin/sh\nPATH=${PATH#*:}\nexec ssh " + shellescape.QuoteCommand(options) + " \"$@\"\n"
	machineDir, err := paths.Machine()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(machineDir, "docker-ssh", digest(script)[:16])
	// Touching the script shows that it exists, and keeps cleaners of old temporary files from deleting it.
	if now := time.Now(); os.Chtimes(dir+"/ssh", now, now) == nil {
		return dir, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// A child forked during the write would hold the script open for writing, and running it would fail with ETXTBSY.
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
	if len(info.ServerErrors) > 0 { // some clients report these and still exit with 0
		return info, failure.New(failure.Dropped, "%s; %s", strings.Join(strings.Fields(info.ServerErrors[0]), " "), checkDaemon)
	}
	return info, advise(cmp.Or(err, unreadable), failure.Dropped, checkDaemon)
}

// stopped reports whether the daemon says that a container does not run.
func (d daemon) stopped(ctx context.Context, container string) bool {
	running, err := ask(ctx, d.command("container", "inspect", "--format={{.State.Running}}", "--", container))
	return running == "false" || says(err, "no such container")
}
