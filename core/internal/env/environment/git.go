package environment

import (
	"context"
	"io"
	"slices"
	"strings"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
)

// quietGit switches off what a repository's settings could make git run, or
// refuse, beside the work asked of it. Filters and merge drivers stay on: without
// them the files of LFS or git-crypt would come out wrong.
var quietGit = []string{
	"git", "--no-pager",
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.safecrlf=false",
	"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false",
	"-c", "commit.gpgSign=false", "-c", "log.showSignature=false",
	"-c", "core.quotePath=false", "-c", "core.ignoreStat=false", "-c", "merge.directoryRenames=false",
}

// strayVariables would send git to another repository, as when hmz runs in a
// hook, or change how it reads its arguments.
var strayVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_PREFIX",
	"GIT_EXTERNAL_DIFF", "GIT_DIFF_OPTS", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

const author = "humanize@localhost"

// A git runs hmz's own git commands in one folder.
type git struct {
	env      *Environment
	dir      string
	index    string     // "" is the repository's own
	input    io.Reader  // may be nil
	needs    layout.Git // of its fence
	unfenced bool
	asUser   bool // it commits under the user's name, not hmz's
}

func (e *Environment) git() git { return git{env: e, dir: e.Dir} }

// outside returns a git that is in no repository, and so needs no fence.
func (e *Environment) outside() git { return git{env: e, dir: "/", unfenced: true} }

// fed returns g with items, each followed by end, as its input.
func (g git) fed(items []string, end string) git {
	if len(items) > 0 {
		g.input = strings.NewReader(strings.Join(items, end) + end)
	}
	return g
}

func (g git) variables() []string {
	vars := Without(g.env.Vars, strayVariables)
	vars = append(vars, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0")
	if !g.asUser {
		vars = append(vars, "GIT_AUTHOR_NAME=humanize", "GIT_AUTHOR_EMAIL="+author, "GIT_COMMITTER_NAME=humanize", "GIT_COMMITTER_EMAIL="+author)
	}
	if g.env.Derived {
		// A home that is a repository must not pass for a scratch folder's.
		vars = append(vars, "GIT_CEILING_DIRECTORIES="+g.env.Store)
	}
	if g.index != "" {
		vars = append(vars, "GIT_INDEX_FILE="+g.index)
	}
	return vars
}

func (g git) stream(ctx context.Context, stdout io.Writer, args ...string) error {
	if args[0] == "diff-tree" {
		args = slices.Insert(slices.Clone(args), 1, "--no-ext-diff", "--no-textconv")
	}
	command := machine.Command{Argv: slices.Concat(quietGit, args), Dir: g.dir, Env: g.variables()}
	return g.tool(ctx, command, stdout)
}

// tool fences a command that obeys what is in the repository, as agents left it.
func (g git) tool(ctx context.Context, command machine.Command, stdout io.Writer) error {
	if !g.unfenced {
		request := g.env.Request()
		request.Git = &g.needs
		if err := g.env.Confine(&command, request); err != nil {
			return err
		}
	}
	return g.env.tool(ctx, command, g.input, stdout)
}

func (g git) run(ctx context.Context, args ...string) error {
	return g.stream(ctx, io.Discard, args...)
}

// line returns the output less its last newline.
func (g git) line(ctx context.Context, args ...string) (string, error) {
	var output strings.Builder
	err := g.stream(ctx, &output, args...)
	return strings.TrimSuffix(output.String(), "\n"), err
}

// list returns the items of an output made with -z.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	var output strings.Builder
	err := g.stream(ctx, &output, args...)
	return strings.FieldsFunc(output.String(), func(r rune) bool { return r == 0 }), err
}

// shell runs a script of hmz's own, in git's fence. Paths go in as its arguments,
// never into its text.
func (g git) shell(ctx context.Context, script string, args ...string) error {
	argv := append([]string{"/bin/sh", "-ec", script, "sh"}, args...)
	return g.tool(ctx, machine.Command{Argv: argv, Dir: g.dir, Env: g.env.Vars}, io.Discard)
}

// script is shell for a script that starts git itself, which it does as the function quiet_git.
func (g git) script(ctx context.Context, script string, args ...string) error {
	return g.scriptTo(ctx, io.Discard, script, args...)
}

func (g git) scriptTo(ctx context.Context, stdout io.Writer, script string, args ...string) error {
	definition := `quiet_git() { ` + strings.Join(quietGit, " ") + ` "$@"; }` + "\n"
	argv := append([]string{"/bin/sh", "-ec", definition + script, "sh"}, args...)
	return g.tool(ctx, machine.Command{Argv: argv, Dir: g.dir, Env: g.variables()}, stdout)
}
