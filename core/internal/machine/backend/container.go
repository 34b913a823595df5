package backend

import (
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// hold keeps a container alive. Given a terminal to wait on, it needs no program but sh.
const hold = "while :; do read -r line || sleep 3600 || exit; done"

// containerArgs are the flags that `docker run` and `docker service create` share.
func (o *order) containerArgs(mount string) []string {
	args := append([]string{"--detach", "--name=" + o.name, "--init", "--tty", "--no-healthcheck", "--entrypoint=sh", "--user=" + o.user, "--env=HOME=/tmp"},
		o.labelArgs()...)
	if o.GPUs == 0 {
		args = append(args, "--env=NVIDIA_VISIBLE_DEVICES=void") // a CUDA image asks for all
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

// underHome makes a workdir absolute, asking for the home only if it must.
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

// homeOf asks a shell for its home, past whatever a login prints.
func homeOf(ctx context.Context, shell func(string) *exec.Cmd) (string, error) {
	text, err := ask(ctx, shell(`echo; echo "hmz-home:$HOME"`))
	_, home, _ := strings.Cut(text, "hmz-home:")
	if home, _, _ = strings.Cut(home, "\n"); err == nil && !path.IsAbs(home) {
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
		// An agent may have planted a link, which the daemon would follow.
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

// worktreesScript is [otherWorktrees] for the folder $top. It prints each name after a mark, since a login may print too.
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

// workdir returns a folder of the daemon's host. The daemon itself refuses a missing one.
func (d daemon) workdir(ctx context.Context, workdir string) (string, error) {
	return underHome(workdir, func() (string, error) {
		if d.ssh != nil {
			return homeOf(ctx, d.ssh.Shell)
		} else if d.here(ctx) {
			return os.UserHomeDir()
		}
		return "", failure.New(failure.Missing, "hmz cannot learn the home on that daemon's host; give the workdir's whole path")
	})
}

// shell returns the way into a container, as user if that is not "".
func (d daemon) shell(rt settings.Runtime, container, user string) (func(string) *exec.Cmd, error) {
	values, _, err := rt.ExecEnv.Resolve(os.Environ())
	args := append([]string{"exec", "--interactive"}, option("user", user)...)
	// Values stay out of argv, and travel under other names so that a PATH or a HOME does not steer the client.
	var carried []string
	var unpack strings.Builder
	for i, name := range slices.Sorted(maps.Keys(values)) {
		carrier := "HUMANIZE_EXEC_" + strconv.Itoa(i)
		args, carried = append(args, "--env="+carrier), append(carried, carrier+"="+values[name])
		fmt.Fprintf(&unpack, `export %s="$%s"; unset %[2]s; `, name, carrier)
	}
	args = append(args, "--", container)
	sh := "sh"
	if len(values) > 0 {
		args, sh = append(args, "sh", "-c", unpack.String()+`exec "$@"`, "sh"), "/bin/sh" // PATH may be among them
	}
	return func(line string) *exec.Cmd {
		cmd := d.command(slices.Concat(args, rt.ExecWrapper, []string{sh, "-c", line})...)
		cmd.Env = append(cmd.Env, carried...)
		return cmd
	}, err
}

// owner returns the uid:gid of the workdir on another machine, where the user's
// own ids mean nothing. It is "" if the image has no ls, or run_args choose the user.
func (d daemon) owner(ctx context.Context, o *order, container string) string {
	chosen := slices.ContainsFunc(o.rt.RunArgs, func(arg string) bool {
		return strings.HasPrefix(arg, "-u") || strings.HasPrefix(arg+"=", "--user=")
	})
	if o.Workdir == "" || chosen || d.here(ctx) {
		return ""
	}
	listing, err := ask(ctx, d.command("exec", "--", container, "ls", "-ldn", o.Workdir))
	if fields := strings.Fields(listing); err == nil && len(fields) > 3 {
		return fields[2] + ":" + fields[3]
	}
	return ""
}

// startFailure words why a container or a task did not start.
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
