// Package safegit runs git outside the fence, on a repository that agents can write.
//
// Git runs in a scratch repository of hmz's own, which borrows only the objects. So it sees no hook, setting, remote
// or replaced object of the real one. Of the user's own settings it gets those for HTTP and ssh, and no others.
package safegit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/sdk/plugin/failure"
)

const (
	// patience bounds each command. Git could hang on what an agent has left, such as a pipe in place of an object.
	patience = 20 * time.Minute
	// staleScratch is the age at which a scratch repository must belong to an hmz that was killed.
	staleScratch = 24 * time.Hour
)

// Options say what [Open] opens.
type Options struct {
	Dir     string // a folder of the repository
	Scratch string // a folder that no agent can reach
	// Path is git's PATH, and must have no folder that an agent can write. Program is the git in it, or "".
	Path    []string
	Program string
	Remote  Remote
}

// A Repo is a local repository with one remote. It is not safe for concurrent use.
type Repo struct {
	// Held, unless nil, is a locked file that each git inherits. The lock then lasts until a git that outlives hmz ends.
	Held *os.File

	dir       string
	commonDir string // the real repository's git folder
	scratch   string
	remote    Remote
	program   string   // git's path
	environ   []string // what every command gets
	settings  []string // the scratch's, as key and value in turn
	shallow   bool
	hasRefs   bool          // the scratch knows the real repository's branches
	masker    secret.Masker // for the token, in what git says
}

// Open opens the repository that a folder lies in. The caller closes it.
func Open(ctx context.Context, options Options) (_ *Repo, err error) {
	r := &Repo{dir: options.Dir, remote: options.Remote, masker: secret.Masker{}.With(options.Remote.Token)}
	r.environ = trustedEnviron(options.Path)
	r.program = options.Program
	if r.program == "" {
		return nil, failure.New(failure.Missing, "git is not on PATH; install it")
	}
	found, err := r.ask(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return nil, fmt.Errorf("cannot open the repository at %s: %w", r.dir, err)
	}
	format, commonDir, _ := strings.Cut(found, "\n")
	r.commonDir = commonDir
	if r.settings, err = r.chooseSettings(ctx); err != nil {
		return nil, err
	}
	removeStale(options.Scratch)
	if r.scratch, err = os.MkdirTemp(options.Scratch, ""); err != nil {
		return nil, err
	}
	if err := r.fillScratch(format); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close removes the scratch repository.
func (r *Repo) Close() { _ = os.RemoveAll(r.scratch) } // if this fails, a later Open removes it

func removeStale(dir string) {
	entries, _ := os.ReadDir(dir) // MkdirTemp reports a folder that cannot be used
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleScratch {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

func (r *Repo) fillScratch(format string) error {
	config := "[core]\nrepositoryformatversion = 1\nbare = true\n"
	if format == "sha256" {
		config += "[extensions]\nobjectformat = sha256\n"
	}
	err := errors.Join(
		os.Mkdir(filepath.Join(r.scratch, "refs"), 0o700),
		os.Mkdir(filepath.Join(r.scratch, "objects"), 0o700),
		r.put("HEAD", "ref: refs/heads/none\n"),
		r.put("config", config),
	)
	const longestShallow = 16 << 20
	boundary := filepath.Join(r.commonDir, "shallow")
	if info, statErr := os.Lstat(boundary); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return err
	}
	commits, err := textfile.Read(boundary, longestShallow)
	if err != nil {
		return err
	}
	r.shallow = true
	return r.put("shallow", string(commits))
}

func (r *Repo) put(name, text string) error {
	return os.WriteFile(filepath.Join(r.scratch, name), []byte(text), 0o600)
}

// A call is one command.
type call struct {
	args    []string
	dir     string
	environ []string
	input   string
}

// inScratch returns a call of git in the scratch repository.
func (r *Repo) inScratch(args ...string) call {
	environ := []string{
		"GIT_DIR=" + r.scratch, "GIT_OBJECT_DIRECTORY=" + filepath.Join(r.commonDir, "objects"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=https:http:ssh:file",
		fmt.Sprint("GIT_CONFIG_COUNT=", len(r.settings)/2),
	}
	for i := range len(r.settings) / 2 { // in variables, since one of them has the token
		environ = append(environ, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, r.settings[2*i]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, r.settings[2*i+1]))
	}
	return call{args: args, dir: r.scratch, environ: environ}
}

// with returns the call with these lines as its input.
func (c call) with(lines ...string) call {
	c.input = strings.Join(lines, "\n") + "\n"
	return c
}

// git runs a command in the scratch repository, and returns its output.
func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.output(ctx, r.inScratch(args...))
}

// ask reads refs or settings of the real repository, and is the only thing that runs git there. Such a command
// starts no program, except to fetch a missing object, so every protocol is forbidden.
func (r *Repo) ask(ctx context.Context, args ...string) (string, error) {
	quiet := []string{"--no-pager", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}
	environ := []string{"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0"}
	return r.output(ctx, call{args: append(quiet, args...), dir: r.dir, environ: environ})
}

// output returns what a command printed, less the last newline, also if it failed.
func (r *Repo) output(ctx context.Context, c call) (string, error) {
	var out strings.Builder
	err := r.stream(ctx, c, &out)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// An exitError is a git that ended with a status other than 0.
type exitError struct {
	status int
	said   string // on one line, and masked
}

func (e *exitError) Error() string {
	return cmp.Or(e.said, fmt.Sprint("git ended with status ", e.status))
}

func statusOf(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	return 0
}

func (r *Repo) stream(ctx context.Context, c call, out io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, failure.New(failure.Dropped, "git did not end within %s; try again", patience))
	defer cancel()
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, r.program, c.args...)
	cmd.Dir = c.dir
	cmd.Env = slices.Concat(r.environ, c.environ)
	cmd.Stdin = strings.NewReader(c.input)
	cmd.Stdout = out
	cmd.Stderr = &said
	if r.Held != nil {
		cmd.ExtraFiles = []*os.File{r.Held}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so ssh has no terminal to ask at
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // a shared ssh connection keeps the pipes
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case exited:
		return &exitError{exit.ExitCode(), r.oneLine(said.String())}
	}
	return err
}

// oneLine makes what git or the server said fit for a message.
func (r *Repo) oneLine(said string) string {
	var words []string
	for line := range strings.Lines(r.masker.Text(said)) {
		if strings.HasPrefix(line, "hint:") || strings.HasPrefix(line, "error: failed to push") {
			continue
		}
		for _, prefix := range []string{"remote: ", "fatal: ", "error: "} {
			line = strings.TrimPrefix(line, prefix)
		}
		words = append(words, strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || 0x7f <= r && r <= 0xa0 })...)
	}
	return fmt.Sprintf("%.500s", strings.TrimSuffix(strings.Join(words, " "), "."))
}
