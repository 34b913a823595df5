package environment

import (
	"context"
	"io"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// statusMissing is how the script of ReadOutside says that there is no such file.
const statusMissing = 44

// Holds reports whether a path, by its spelling, lies in e's folder.
func (e *Environment) Holds(name string) bool {
	relative, err := filepath.Rel(e.Dir, e.absolute(name))
	return err == nil && filepath.IsLocal(relative)
}

func (e *Environment) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(e.Dir, name)
}

// ReadOutside is [Environment.Read] for a file anywhere on e's machine. A command in e's fence reads it, so the fence decides.
func (e *Environment) ReadOutside(ctx context.Context, name string) (string, error) {
	const script = `[ -e "$1" ] || { echo "no such file, or the fence hides it" >&2; exit "$3"; }
		[ -f "$1" ] || { echo "it is not a regular file" >&2; exit 1; }
		head -c "$2" "$1"`
	var content strings.Builder
	err := e.runFenced(ctx, "read", name, nil, &content, script, strconv.Itoa(maxRead+1), strconv.Itoa(statusMissing))
	if content.Len() > maxRead {
		return "", failure.New(failure.Limit, "cannot read %s: it is larger than %d MiB; take a part of it with exec()", name, maxRead>>20)
	}
	return content.String(), err
}

// WriteOutside is [Environment.Write] for a file anywhere on e's machine, and is fenced as [Environment.ReadOutside] is.
func (e *Environment) WriteOutside(ctx context.Context, name, content string) error {
	const script = `mkdir -p "${1%/*}/"; cat >"$1"`
	return e.runFenced(ctx, "write", name, strings.NewReader(content), io.Discard, script)
}

// runFenced runs a script in e's fence, with a file's absolute path as its first argument.
func (e *Environment) runFenced(ctx context.Context, verb, name string, stdin io.Reader, stdout io.Writer, script string, more ...string) error {
	command := machine.Command{Argv: ShellArgv(script, append([]string{e.absolute(name)}, more...)...), Dir: e.Dir, Env: e.Vars}
	if err := e.Confine(&command, e.Request()); err != nil {
		return err
	}
	err := e.RunTool(ctx, command, stdin, stdout)
	switch ExitStatus(err) {
	case 0:
		return err
	case statusMissing:
		return failure.New(failure.NotFound, "cannot %s %s: %v", verb, name, err)
	}
	return failure.New(failure.Denied, "cannot %s %s: %v; if the fence is the cause, name the path in the environment's %[1]s", verb, name, err)
}
