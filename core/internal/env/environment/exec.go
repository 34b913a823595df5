package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// KeptOutput is how much of each end of a command's output a flow gets.
const KeptOutput = 8 << 20

// A Command is a program that a flow runs.
type Command struct {
	Argv    []string
	Vars    map[string]string
	Timeout time.Duration // 0 is none
	Trusted bool          // it runs outside the fence
}

// Script returns the arguments that run a shell script.
func Script(text string) []string {
	// Scripts are written for bash, but some containers have only sh.
	return []string{"/bin/sh", "-c", `command -v bash >/dev/null && exec bash -c "$1"; eval "set --; $1"`, "sh", text}
}

// ShellArgv returns the arguments that run a script of hmz's own, which stops at its first failure.
// Paths go in as args, and never into the script's text.
func ShellArgv(script string, args ...string) []string {
	return append([]string{"/bin/sh", "-ec", script, "sh"}, args...)
}

// An Output is how a command ended.
type Output struct {
	Status         int
	Stdout, Stderr string
	// Fence says what the fence withheld from a command that failed, and what lifts
	// that. It is "" if the fence is not the cause.
	Fence string
}

// Exec runs a command to its end. Whatever it leaves running is ended too. On a
// timeout or a stop, the error comes with the output so far.
func (e *Environment) Exec(ctx context.Context, command Command) (Output, error) {
	for {
		output, err := e.execOnce(ctx, command)
		if err != nil || output.Status == 0 || !e.freeFolders(ctx, output) {
			return output, err
		}
	}
}

func (e *Environment) execOnce(ctx context.Context, command Command) (_ Output, err error) {
	limited := ctx
	if command.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, command.Timeout,
			failure.New(failure.Timeout, "the command did not finish within %s", command.Timeout))
		defer cancel()
	}
	vars := slices.Clone(e.Vars)
	if !command.Trusted {
		vars = append(vars, e.CheckVars...)
	}
	for name, value := range command.Vars {
		vars = append(vars, name+"="+value)
	}
	stdout := &machine.Excerpt{Head: KeptOutput, Tail: KeptOutput}
	stderr := &machine.Excerpt{Head: KeptOutput, Tail: KeptOutput}
	process := machine.Command{Argv: command.Argv, Dir: e.Dir, Env: vars, Stderr: stderr}
	if command.Trusted {
		err = e.detachFor(ctx, &process)
	} else {
		err = e.Confine(&process, e.Request())
	}
	if err != nil {
		return Output{}, err
	}
	watch := e.Watch(e.Machine, &process)
	status, err := machine.Run(limited, e.Machine, process, stdout)
	output := Output{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}
	if status != 0 || failure.KindOf(err) == failure.Timeout {
		flag := scope.VerifierFlag
		if command.Trusted {
			flag = scope.VarFlag
		}
		output.Fence = watch.Explain(ctx, output.Stdout+"\n"+output.Stderr, flag+" ")
	}
	return output, err
}

// Shell runs a script of hmz's own outside any fence. So the script must follow no link that an agent could have
// made.
func (e *Environment) Shell(ctx context.Context, script string, args ...string) error {
	return e.RunTool(ctx, machine.Command{Argv: ShellArgv(script, args...), Dir: "/", Env: e.Vars}, nil, io.Discard)
}

// An exitError is a tool's exit with a status other than 0. Its text is what the tool wrote to stderr.
type exitError struct {
	status int
	said   string
}

func (e *exitError) Error() string { return e.said }

// ExitStatus returns the status of the tool whose failure err is. For nil and for any other error it returns 0.
func ExitStatus(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	return 0
}

// RunTool runs a program that hmz itself needs, and adds no fence. A status other than 0 is an error, which
// [ExitStatus] reads. stdin may be nil.
func (e *Environment) RunTool(ctx context.Context, command machine.Command, stdin io.Reader, stdout io.Writer) error {
	if stdin == nil {
		stdin = strings.NewReader("")
	}
	said := &machine.Excerpt{Head: 1 << 10, Tail: 1 << 10}
	command.Stderr = said
	status, err := machine.Feed(ctx, e.Machine, command, stdin, stdout)
	if err != nil || status == 0 {
		return err
	}
	if text := strings.TrimSpace(said.String()); text != "" {
		return &exitError{status, text}
	}
	return &exitError{status, fmt.Sprintf("%s exited with status %d", command.Argv[0], status)}
}

// PurgeFunction defines a shell function that also removes read-only folders, such as a
// Go module cache.
const PurgeFunction = `purge() { rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" || true; rm -rf "$@"; }; }` + "\n"

// A purger is a machine that deletes folders without starting a process.
type purger interface {
	Purge(ctx context.Context, dirs ...string) error
}

// Purge deletes folders, also read-only ones.
func (e *Environment) Purge(ctx context.Context, dirs ...string) error {
	if local, isLocal := e.Machine.(purger); isLocal {
		return local.Purge(ctx, dirs...)
	}
	command := machine.Command{Argv: ShellArgv(PurgeFunction+`purge "$@"`, dirs...), Dir: "/", Env: e.Vars, Removes: dirs}
	return e.RunTool(ctx, command, nil, io.Discard)
}

// Pipe runs two functions at once, with the output of the first as the input of the second. It returns the errors of both.
func Pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	reader, writer := io.Pipe()
	produced := make(chan error)
	go func() {
		err := produce(writer)
		writer.Close()
		produced <- err
	}()
	err := consume(reader)
	reader.Close()
	return errors.Join(err, <-produced)
}
