// Package git runs hmz's own git commands in an environment. Agents can write the repository,
// so the commands run in a fence and with its hooks switched off.
//
// They also run no file monitor, external diff, text conversion or signing program, and ignore variables such as GIT_DIR.
// They do run the repository's filters and merge drivers, which LFS and the like need. Whatever the environment's grant,
// they can write the git folder, and the files when they rewind or apply. The branches of a run take turns at one
// repository, but an agent's own git does not wait for them.
package git

import (
	"context"
	"io"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
)

// Quiet starts git with all switched off that a repository's settings could make it run or refuse beside the work
// asked of it. Filters and merge drivers stay on: without them the files of LFS or git-crypt would come out wrong.
var Quiet = []string{
	"git", "--no-pager",
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.safecrlf=false",
	"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false",
	"-c", "commit.gpgSign=false", "-c", "log.showSignature=false",
	"-c", "core.quotePath=false", "-c", "core.ignoreStat=false", "-c", "merge.directoryRenames=false",
}

// StrayVariables would send git to another repository, as when hmz runs in a
// hook, or change how it reads its arguments.
var StrayVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_PREFIX",
	"GIT_EXTERNAL_DIFF", "GIT_DIFF_OPTS", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// AuthorEmail is on the commits that hmz makes for itself, such as snapshots.
const AuthorEmail = "humanize@localhost"

// A Runner runs hmz's own git commands in one folder.
type Runner struct {
	Env      *environment.Environment
	Dir      string
	Index    string     // the path of the index to use; "" is the repository's own
	Input    io.Reader  // may be nil
	Needs    layout.Git // what its fence must let it write
	Unfenced bool
	AsUser   bool // it commits under the user's name, not hmz's
	// Uncompressed has it store new objects as they are, which is many times quicker for a large file.
	Uncompressed bool
}

// argv returns the start of g's git commands.
func (g Runner) argv() []string {
	if g.Uncompressed {
		return slices.Concat(Quiet, []string{"-c", "core.looseCompression=0"})
	}
	return Quiet
}

// In returns a Runner in e's folder.
func In(e *environment.Environment) Runner { return Runner{Env: e, Dir: e.Dir} }

// Outside returns a Runner that is in no repository, and so needs no fence.
func Outside(e *environment.Environment) Runner { return Runner{Env: e, Dir: "/", Unfenced: true} }

// WithInput returns g with items, each followed by end, as its input.
func (g Runner) WithInput(items []string, end string) Runner {
	if len(items) > 0 {
		g.Input = strings.NewReader(strings.Join(items, end) + end)
	}
	return g
}

// ForWorktree returns g with a fence that lets it make or remove the worktree at root.
func (g Runner) ForWorktree(root string) Runner {
	g.Needs.Worktree = root
	return g
}

// WritingFiles returns g with a fence that lets it write the checkout's files.
func (g Runner) WritingFiles() Runner {
	g.Needs.Files = true
	return g
}

// Variables returns the NAME=value entries that g's commands get.
func (g Runner) Variables() []string {
	vars := environment.Without(g.Env.Vars, StrayVariables)
	vars = append(vars, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0")
	if !g.AsUser {
		vars = append(vars, "GIT_AUTHOR_NAME=humanize", "GIT_AUTHOR_EMAIL="+AuthorEmail, "GIT_COMMITTER_NAME=humanize", "GIT_COMMITTER_EMAIL="+AuthorEmail)
	}
	if g.Env.Derived {
		// The user's home may be a repository. git must not find it from a scratch folder in the store.
		vars = append(vars, "GIT_CEILING_DIRECTORIES="+g.Env.Store)
	}
	if g.Index != "" {
		vars = append(vars, "GIT_INDEX_FILE="+g.Index)
	}
	return vars
}

// Stream runs git, and writes its output to stdout.
func (g Runner) Stream(ctx context.Context, stdout io.Writer, args ...string) error {
	if args[0] == "diff-tree" {
		args = slices.Insert(slices.Clone(args), 1, "--no-ext-diff", "--no-textconv")
	}
	command := machine.Command{Argv: slices.Concat(g.argv(), args), Dir: g.Dir, Env: g.Variables()}
	return g.RunCommand(ctx, command, stdout)
}

// RunCommand runs any command in git's fence. Whatever starts git needs that, since git obeys settings that agents
// can write.
func (g Runner) RunCommand(ctx context.Context, command machine.Command, stdout io.Writer) error {
	if !g.Unfenced {
		request := g.Env.Request()
		request.Git = &g.Needs
		if err := g.Env.Confine(&command, request); err != nil {
			return err
		}
	}
	return g.Env.RunTool(ctx, command, g.Input, stdout)
}

// Run runs git, and discards its output.
func (g Runner) Run(ctx context.Context, args ...string) error {
	return g.Stream(ctx, io.Discard, args...)
}

// Line runs git, and returns its output less the last newline.
func (g Runner) Line(ctx context.Context, args ...string) (string, error) {
	var output strings.Builder
	err := g.Stream(ctx, &output, args...)
	return strings.TrimSuffix(output.String(), "\n"), err
}

// List runs git with arguments that include -z, and returns the items of its output.
func (g Runner) List(ctx context.Context, args ...string) ([]string, error) {
	var output strings.Builder
	err := g.Stream(ctx, &output, args...)
	return strings.FieldsFunc(output.String(), func(r rune) bool { return r == 0 }), err
}

// Shell runs a script of hmz's own in git's fence.
func (g Runner) Shell(ctx context.Context, script string, args ...string) error {
	return g.RunCommand(ctx, machine.Command{Argv: environment.ShellArgv(script, args...), Dir: g.Dir, Env: g.Env.Vars}, io.Discard)
}

// Script is [Runner.Shell] for a script that starts git, which it does through the shell function quiet_git.
func (g Runner) Script(ctx context.Context, script string, args ...string) error {
	return g.ScriptTo(ctx, io.Discard, script, args...)
}

// ScriptTo is [Runner.Script] with the output written to stdout.
func (g Runner) ScriptTo(ctx context.Context, stdout io.Writer, script string, args ...string) error {
	definition := `quiet_git() { ` + strings.Join(g.argv(), " ") + ` "$@"; }` + "\n"
	return g.RunCommand(ctx, machine.Command{Argv: environment.ShellArgv(definition+script, args...), Dir: g.Dir, Env: g.Variables()}, stdout)
}

// RunAsCommand runs a tool in the fence of a flow's commands. That fence shows a copy's layered folders too, which
// git's fence does not.
func RunAsCommand(ctx context.Context, e *environment.Environment, argv []string, stdin io.Reader, stdout io.Writer) error {
	command := machine.Command{Argv: argv, Dir: e.Dir, Env: environment.Without(e.Vars, StrayVariables)}
	if err := e.Confine(&command, e.Request()); err != nil {
		return err
	}
	return e.RunTool(ctx, command, stdin, stdout)
}
