package interp

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/sdk/plugin/failure"
)

// An overlay unpacks verify's files=, which is a list of paths or a dict of paths and their contents.
type overlay effect.Verify

func (o *overlay) Unpack(v starlark.Value) error {
	if _, isDict := v.(*starlark.Dict); !isDict {
		err := (*stringsArg)(&o.Files).Unpack(v)
		o.Files = slices.DeleteFunc(o.Files, func(name string) bool { return name == "" }) // "" is a private param that was not given
		return err
	}
	var texts dictOf[starlark.String]
	if err := texts.Unpack(v); err != nil {
		return err
	}
	o.Texts = map[string]string{}
	for _, text := range texts {
		if err := bundle.CheckName(text.name); err != nil {
			return err
		}
		o.Texts[text.name] = string(text.value)
	}
	return nil
}

func execute(c invocation, exec *effect.Exec, check bool) (starlark.Value, error) {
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
	output := newObject("output", starlark.StringDict{
		"status":  starlark.MakeInt(result.Status),
		"stdout":  starlark.String(result.Stdout),
		"stderr":  starlark.String(result.Stderr),
		"excerpt": starlark.String(result.Excerpt()),
		"fence":   starlark.String(result.Fence),
	})
	// A flow may put the whole output into a prompt, and that text must stay what earlier runs recorded.
	output.unlisted = starlark.StringDict{"seconds": floatOrNone(result.Seconds)}
	return output
}

// commandError names a failed command, and quotes the line that tells why.
func commandError(c invocation, exec *effect.Exec) *Error {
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

// timeoutError adds a command's output so far to its error, if the command ran out of time.
func timeoutError(c invocation, exec *effect.Exec, fault *Error) *Error {
	if fault.Failure.Kind != failure.Timeout { // the command's branch was cancelled meanwhile
		return fault
	}
	if exec.Result.Fence != "" {
		fault.Failure = failure.New(failure.Timeout, "%s\n%s", fault.Failure.Message, exec.Result.Fence)
	}
	fault.Value = toJSONOrString(c.thread, newOutput(exec.Result))
	return fault
}

type artifacts []string

func (a *artifacts) Unpack(v starlark.Value) error {
	if err := (*stringsArg)(a).Unpack(v); err != nil {
		return err
	}
	for _, name := range *a {
		if err := bundle.CheckName(name); err != nil {
			return err
		}
	}
	return nil
}
