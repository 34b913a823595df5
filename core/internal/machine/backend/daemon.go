package backend

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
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

// keepAlive is the script that keeps a container alive. It blocks on reading the
// container's terminal, so the image needs no program but sh.
const keepAlive = "while :; do read -r line || sleep 3600 || exit; done"

// containerArgs are the flags that `docker run` and `docker service create` share.
func (req *request) containerArgs(mount string) []string {
	args := append([]string{"--detach", "--name=" + req.name, "--init", "--tty", "--no-healthcheck", "--entrypoint=sh", "--user=" + req.user, "--env=HOME=/tmp"},
		req.labelArgs()...)
	if req.GPUs == 0 {
		args = append(args, "--env=NVIDIA_VISIBLE_DEVICES=void") // a CUDA image would otherwise get every GPU
	}
	if mount != "" {
		args = append(args, "--mount="+csvLine("type=bind", "source="+mount, "target="+mount))
	}
	return args
}

// csvLine quotes fields as docker reads --mount and --gpus.
func csvLine(fields ...string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // a Builder cannot fail
	return strings.TrimSuffix(line.String(), "\n")
}

// underHome replaces a workdir's leading /~/ with the home folder. It calls home only in that case.
func underHome(workdir string, home func() (string, error)) (string, error) {
	if workdir == "" {
		return "", nil
	}
	rest, relative := strings.CutPrefix(workdir+"/", "/~/")
	if !relative {
		return path.Clean(workdir), nil
	}
	dir, err := home()
	return path.Join(dir, rest), err
}

// homeOf asks a shell for its $HOME. A marker sets the answer apart from what a login prints.
func homeOf(ctx context.Context, shell func(string) *exec.Cmd) (string, error) {
	text, err := ask(ctx, shell(`echo; echo "hmz-home:$HOME"`))
	_, home, _ := strings.Cut(text, "hmz-home:")
	home, _, _ = strings.Cut(home, "\n")
	if err == nil && !path.IsAbs(home) {
		return "", failure.New(failure.Missing, "there is no HOME there; give the workdir's whole path")
	}
	return home, advise(err, failure.Dropped, "check that the machine can be reached")
}

// localWorkdir returns a folder of this machine that is to be mounted.
func localWorkdir(workdir string) (string, error) {
	dir, err := underHome(workdir, os.UserHomeDir)
	if err != nil || dir == "" {
		return dir, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", failure.New(failure.Missing, "the workdir %q is not a folder on this machine; make it, or name another", dir)
	}
	return dir, nil
}

// otherWorktrees returns the git folders of the user's worktrees that a container
// would not see, and that `git worktree prune` there would therefore delete.
func otherWorktrees(workdir string) (gitDirs []string) {
	top, err := filepath.EvalSymlinks(workdir)
	if workdir == "" || err != nil {
		return nil
	}
	entries, _ := os.ReadDir(path.Join(top, ".git/worktrees"))
	for _, entry := range entries {
		name := path.Join(".git/worktrees", entry.Name())
		// Skip a symlink: an agent may have planted it, and the daemon would mount its target.
		if resolved, _ := filepath.EvalSymlinks(path.Join(top, name)); resolved != path.Join(top, name) {
			continue
		}
		pointer, _ := os.ReadFile(path.Join(top, name, "gitdir"))
		dotGit := strings.TrimSpace(string(pointer))
		if _, err := os.Stat(dotGit); err == nil && !strings.HasPrefix(dotGit, top+"/") {
			gitDirs = append(gitDirs, path.Join(workdir, name))
		}
	}
	return gitDirs
}

// worktreesScript does the work of [otherWorktrees] in sh, for the folder $top. It
// prints a marker before each name, since a login may print too.
const worktreesScript = `
	cd "$top" 2>/dev/null || exit 0
	top=$(pwd -P); echo
	for name in .git/worktrees/*; do
		[ "$(cd "$name" 2>/dev/null && pwd -P)" = "$top/$name" ] && [ -f "$name/gitdir" ] || continue
		pointer=$(cat "$name/gitdir")
		case $pointer in "$top"/*) continue;; esac
		[ ! -e "$pointer" ] || printf 'hmz-worktree:%s\n' "${name##*/}"
	done`

// otherWorktreesThere is [otherWorktrees] on the machine that shell reaches.
func otherWorktreesThere(ctx context.Context, shell func(string) *exec.Cmd, workdir string) (gitDirs []string, err error) {
	if workdir == "" {
		return nil, nil
	}
	sh := shell("exec sh") // the script goes on its input, where no login shell can misread it
	sh.Stdin = strings.NewReader("top=" + shellescape.Quote(workdir) + worktreesScript + "\n")
	text, err := ask(ctx, sh)
	for line := range strings.SplitSeq(text, "\n") {
		if name, isListed := strings.CutPrefix(line, "hmz-worktree:"); isListed && name == path.Base(name) && filepath.IsLocal(name) {
			gitDirs = append(gitDirs, path.Join(workdir, ".git/worktrees", name))
		}
	}
	return gitDirs, advise(err, failure.Dropped, "check that the machine can be reached")
}

// workdir makes a workdir absolute on the daemon's host. It leaves the check that it exists to the daemon.
func (d daemon) workdir(ctx context.Context, workdir string) (string, error) {
	return underHome(workdir, func() (string, error) {
		if d.ssh != nil {
			return homeOf(ctx, d.ssh.Shell)
		}
		if d.here(ctx) {
			return os.UserHomeDir()
		}
		return "", failure.New(failure.Missing, "hmz cannot learn the home on that daemon's host; give the workdir's whole path")
	})
}

// execOptions say how commands are run in a container.
type execOptions struct {
	ExecUser    string             `yaml:"exec_user"`
	ExecEnv     settings.Variables `yaml:"exec_env"`
	ExecWrapper []string           `yaml:"exec_wrapper" as:"command"`
}

// shell returns a shell that runs each line in a container.
func (d daemon) shell(container string, how execOptions) (func(string) *exec.Cmd, error) {
	values, _, err := how.ExecEnv.Resolve(os.Environ())
	if err != nil {
		return nil, err
	}
	args := append([]string{"exec", "--interactive"}, option("user", how.ExecUser)...)
	// The values go through the client's environment, where ps cannot show them.
	// They have other names there, so that a PATH or a HOME does not affect the client.
	var carried []string
	var unpack strings.Builder
	for i, name := range slices.Sorted(maps.Keys(values)) {
		carrier := "HUMANIZE_EXEC_" + strconv.Itoa(i)
		args = append(args, "--env="+carrier)
		carried = append(carried, carrier+"="+values[name])
		fmt.Fprintf(&unpack, `export %s="$%s"; unset %[2]s; `, name, carrier)
	}
	args = append(args, "--", container)
	sh := "sh"
	if len(values) > 0 {
		args = append(args, "sh", "-c", unpack.String()+`exec "$@"`, "sh")
		sh = "/bin/sh" // the values may change PATH
	}
	return func(line string) *exec.Cmd {
		cmd := d.command(slices.Concat(args, how.ExecWrapper, []string{sh, "-c", line})...)
		cmd.Env = append(cmd.Env, carried...)
		return cmd
	}, nil
}

// owner returns the uid:gid of the workdir on another machine, where the user's
// own ids mean nothing. It is "" if the image has no ls, or run_args choose the user.
func (d daemon) owner(ctx context.Context, req *request, container string) string {
	chosen := slices.ContainsFunc(req.options.runArgs, func(arg string) bool {
		return strings.HasPrefix(arg, "-u") || strings.HasPrefix(arg+"=", "--user=")
	})
	if req.Workdir == "" || chosen || d.here(ctx) {
		return ""
	}
	listing, err := ask(ctx, d.command("exec", "--", container, "ls", "-ldn", req.Workdir))
	if fields := strings.Fields(listing); err == nil && len(fields) > 3 {
		return fields[2] + ":" + fields[3]
	}
	return ""
}

// startFailure adds a kind and the next step to the error of a container or task that did not start.
func startFailure(err error) error {
	switch {
	case says(err, "bind source path does not exist"):
		return advise(err, failure.Missing, "make the workdir on that machine, or name another")
	case says(err, "executable file not found", "exec sh failed"):
		return advise(err, failure.Missing, "use an image that has sh")
	case says(err, "no such image", "pull access denied", "manifest unknown"):
		return advise(err, failure.Missing, checkImage)
	case says(err, "device driver", "minimum memory", "range of cpus"):
		return advise(err, failure.Limit, "ask for what that machine can give")
	}
	return advise(err, failure.Failed, "check the runtime's image and run_args")
}

const checkImage = "check the image's name, and that you are logged in to its registry"
