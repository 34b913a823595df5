package interp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/sdk/plugin/failure"
)

// exec is exec(command, timeout=, vars=, check=).
func (env environment) exec(c call) (starlark.Value, error) { return env.run(c, nil) }

// verify is exec with artifacts= and files=.
func (env environment) verify(c call) (starlark.Value, error) {
	trial := &effect.Verify{Flow: branchOf(c.thread).frame.flow.Path}
	return env.run(c, trial, "artifacts??", (*artifacts)(&trial.Artifacts), "files??", (*overlay)(trial))
}

type artifacts []string

func (a *artifacts) Unpack(v starlark.Value) error {
	err := (*stringList)(a).Unpack(v)
	for _, name := range *a {
		err = cmp.Or(err, bundle.CheckName(name))
	}
	return err
}

// An overlay unpacks a list of paths, or a dict of paths and their contents.
type overlay effect.Verify

func (o *overlay) Unpack(v starlark.Value) error {
	if _, isDict := v.(*starlark.Dict); !isDict {
		err := (*stringList)(&o.Files).Unpack(v)
		o.Files = slices.DeleteFunc(o.Files, func(name string) bool { return name == "" }) // a private param that was not given
		return err
	}
	var texts dictOf[starlark.String]
	err := texts.Unpack(v)
	o.Texts = map[string]string{}
	for _, text := range texts {
		o.Texts[text.name], err = string(text.value), cmp.Or(err, bundle.CheckName(text.name))
	}
	return err
}

func (env environment) run(c call, trial *effect.Verify, more ...any) (starlark.Value, error) {
	var (
		command starlark.Value
		timeout duration
		vars    dictOf[starlark.String]
		check   bool
	)
	if err := c.unpackKeywords(1, append([]any{"command", &command, "timeout??", &timeout, "vars??", &vars, "check?", &check}, more...)...); err != nil {
		return nil, err
	}
	exec := &effect.Exec{Env: env.name, Timeout: timeout.Duration, Verify: trial}
	if script, ok := starlark.AsString(command); ok {
		exec.Script = script
	} else if err := (*stringList)(&exec.Argv).Unpack(command); err != nil {
		return nil, c.errorf("%w, or a script as one string", err)
	}
	if strings.TrimSpace(exec.Script) == "" && len(exec.Argv) == 0 {
		return nil, c.errorf("the command is empty")
	}
	if len(vars) > 0 {
		exec.Vars = map[string]string{}
	}
	for _, v := range vars {
		if v.name == "" || strings.ContainsAny(v.name, "=\x00") {
			return nil, c.errorf("vars: %q cannot name a variable", v.name)
		}
		exec.Vars[v.name] = string(v.value)
	}
	return execute(c, exec, check)
}

func execute(c call, exec *effect.Exec, check bool) (starlark.Value, error) {
	err := perform(c, exec)
	if err != nil && exec.Result.Status == effect.StatusCut {
		return nil, timeoutError(c, exec, errorOf(err))
	}
	if err != nil {
		return nil, err
	}
	if check && exec.Result.Status != 0 {
		return nil, commandError(c, exec)
	}
	return newOutput(exec.Result), nil
}

func newOutput(result effect.ExecResult) starlark.Value {
	return newObject("output", starlark.StringDict{
		"status":  starlark.MakeInt(result.Status),
		"stdout":  starlark.String(result.Stdout),
		"stderr":  starlark.String(result.Stderr),
		"excerpt": starlark.String(result.Excerpt()),
		"fence":   starlark.String(result.Fence),
	})
}

// commandError names a failed command, and quotes the line that tells why.
func commandError(c call, exec *effect.Exec) *Error {
	message := fmt.Sprintf("%.80q exited with status %d", exec.Command(), exec.Result.Status)
	if cause := exec.Result.Cause(); cause != "" {
		message += fmt.Sprintf("%.300s", ": "+cause)
	}
	if exec.Result.Fence != "" {
		message += "\n" + string(exec.Result.Fence)
	}
	fault := raise(failure.Command, "%s", message)
	fault.Value = toJSONOrString(c.thread, newOutput(exec.Result))
	fault.Origin = branchOf(c.thread).lastStep()
	return fault
}

// timeoutError gives the error of a command that ran out of time its output so far.
func timeoutError(c call, exec *effect.Exec, fault *Error) *Error {
	if fault.Failure.Kind != failure.Timeout { // its branch was cancelled meanwhile
		return fault
	}
	if exec.Result.Fence != "" {
		fault.Failure = failure.New(failure.Timeout, "%s\n%s", fault.Failure.Message, exec.Result.Fence)
	}
	fault.Value = toJSONOrString(c.thread, newOutput(exec.Result))
	return fault
}
