package flow

import (
	"cmp"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/bundle"
	"hmz.local/core/internal/effect"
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
	if err := perform(c, exec); err != nil {
		return nil, err
	}
	result := newObject("output", starlark.StringDict{
		"status": starlark.MakeInt(exec.Result.Status),
		"stdout": starlark.String(exec.Result.Stdout),
		"stderr": starlark.String(exec.Result.Stderr),
	})
	if check && exec.Result.Status != 0 {
		fault := commandError(exec)
		fault.Value, fault.Origin = toJSONOrString(c.thread, result), branchOf(c.thread).lastStep()
		return nil, fault
	}
	return result, nil
}

// commandError names a failed command and quotes its last line.
func commandError(exec *effect.Exec) *Error {
	said := strings.TrimSpace(string(exec.Result.Stderr))
	if said == "" {
		said = strings.TrimSpace(string(exec.Result.Stdout))
	}
	if said != "" {
		said = ": " + said[strings.LastIndexByte(said, '\n')+1:]
	}
	return raise(failure.Command, "%.80q exited with status %d%.300s", exec.Command(), exec.Result.Status, said)
}
