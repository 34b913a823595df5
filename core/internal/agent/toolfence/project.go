package toolfence

import (
	"bytes"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/toolfence/shim"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin/failure"
)

// Granted reports whether the workdir, or a path that the request names, lies in the CLI's home.
func Granted(request layout.Request, cliHome, userHome string) bool {
	named := slices.Concat([]string{request.Workdir}, request.Grant.Read, request.Grant.Write, request.Extra.Read, request.Extra.Write)
	return slices.ContainsFunc(named, func(name string) bool {
		if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
			name = path.Join(userHome, rest)
		}
		return fence.Within(name, cliHome)
	})
}

// ProjectSettings returns the project's files that match the patterns, by path. Unless they
// are plain, they are read in the role's fence, where links and copies lead where they will for the CLI.
func ProjectSettings(ctx context.Context, env *environment.Environment, patterns []string) (files map[string][]byte, err error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	if plain, ok := plainSettings(env, patterns); ok {
		return plain, nil
	}
	self, err := machine.Self(ctx, env.Machine)
	if err != nil {
		return nil, err
	}
	said := &machine.Excerpt{Tail: keptStderr}
	command := machine.Command{Argv: append([]string{self, "internal", shim.SettingsVerb}, patterns...), Dir: env.Dir, Env: env.Vars, Stderr: said}
	if err := env.Confine(&command, env.Request()); err != nil {
		return nil, err
	}
	var printed bytes.Buffer
	status, err := machine.Run(ctx, env.Machine, command, &printed)
	if err != nil {
		return nil, err
	}
	if status != 0 || json.Unmarshal(printed.Bytes(), &files) != nil {
		return nil, failure.New(failure.Sandboxed, "cannot check the project's settings (%s); mend that, or set trust_project for the role in your settings", strings.TrimSpace(said.String()))
	}
	return files, nil
}
