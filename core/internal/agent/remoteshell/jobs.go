package remoteshell

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin/failure"
)

// A Sidecar runs some programs in another environment that has the same files.
type Sidecar struct {
	Name           string
	Programs, Vars []string
	Timeout        time.Duration
	// Reach returns the sidecar's environment, under its grant.
	Reach func(context.Context) (*environment.Environment, error)
}

// A job is a shim's call, turned into a command for some machine.
type job struct {
	machine.Command
	on      machine.Machine
	timeout time.Duration
	after   func(*wire) // unless nil, is called once the command has ended
}

// eitherShell runs its arguments in bash, which CLIs write their scripts for, or else in sh.
const eitherShell = `command -v bash >/dev/null && exec bash -c "$@"; exec sh -c "$@"`

// jobFor returns a job on the target for a call of a shell, and one in a sidecar for any other call.
func (s *Server) jobFor(ctx context.Context, c call) (job, error) {
	c.Dir = cmp.Or(c.Dir, s.Target.Dir)
	switch {
	case s.anchored() && c.Program == shellShim:
		return s.shellJob(c, readShellArgs(c.Args))
	case s.anchored() && c.Program == scriptShim:
		return s.shellJob(c, shellArgs{operands: c.Args[max(0, len(c.Args)-1):]})
	}
	return s.sidecarJob(ctx, c)
}

func (s *Server) shellJob(c call, args shellArgs) (job, error) {
	j := job{on: s.Target.Machine}
	if len(args.operands) == 0 {
		return j, errors.New("no command was given")
	}
	script := args.operands[0]
	if omit, err := regexp.Compile(s.Shell.Omit); err == nil { // the manifest's check has refused a bad pattern
		script = omit.ReplaceAllString(script, "")
	}
	script, j.after = s.divertReport(script)
	j.Dir = c.Dir
	j.Argv = slices.Concat([]string{"/bin/sh", "-c", eitherShell, "sh"}, args.options, []string{script}, args.operands[1:])
	j.Env = slices.Concat(s.Target.Vars, s.commandVariables(c.Env), s.Target.Named)
	err := confine(s.Target, &j.Command, s.far.folder)
	s.far.allow(&j.Command)
	s.far.putOnPath(&j.Command)
	return j, err
}

// divertReport handles a script that reports its last folder in a file on the CLI's machine. It has the
// script write that file on the target instead, and returns a function that sends the file to the shim.
func (s *Server) divertReport(script string) (string, func(*wire)) {
	pattern, err := regexp.Compile(s.Shell.Report)
	if err != nil || pattern.NumSubexp() != 1 {
		return script, nil
	}
	at := pattern.FindStringSubmatchIndex(script)
	if at == nil || at[2] < 0 {
		return script, nil
	}
	wanted := strings.Trim(script[at[2]:at[3]], "'")
	name := rand.Text()
	return script[:at[2]] + shellescape.Quote(path.Join(s.far.folder, name)) + script[at[3]:], func(w *wire) {
		dir, err := s.Target.Machine.OpenDir(s.far.folder)
		if err != nil {
			return
		}
		defer dir.Close()
		file, err := dir.Open(name)
		if err != nil {
			return // a script that fails writes no report
		}
		defer file.Close()
		data, _ := io.ReadAll(io.LimitReader(file, 64<<10))
		if rest, inWorkdir := bytes.CutPrefix(data, []byte(s.Target.Shown())); inWorkdir {
			data = append([]byte(s.workdir), rest...)
		}
		w.send(frame{Kind: reportFrame, Path: wanted, Data: data})
	}
}

// commandVariables returns those of a command's variables that mean the same on the target, and hold no secret.
func (s *Server) commandVariables(vars []string) []string {
	names := strings.Fields("DISPLAY HOME HOSTNAME HOSTTYPE LOGNAME MACHTYPE MAIL OLDPWD OSTYPE PATH PWD SECURITYSESSIONID SHELL SHLVL TEMP TMP TMPDIR USER WAYLAND_DISPLAY _ BASH_ENV")
	prefixes := strings.Fields("Apple DYLD_ HUMANIZE_ LD_ SSH_ XDG_ XPC_ __CF")
	s.mu.Lock()
	names = append(names, s.Private...)
	s.mu.Unlock()
	// The paths and addresses that hmz has set up for the CLI mean nothing on the target.
	local := []string{s.Files, "//127.0.0.1:"}
	if scratch := settings.Environ(vars)["TMPDIR"]; strings.Contains(scratch, "/hmz-fence-") {
		local = append(local, scratch)
	}
	return slices.DeleteFunc(slices.Clone(vars), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name) || secret.Holds(name, value) || containsAny(value, s.Secrets) || containsAny(value, local) ||
			slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return part != "" && strings.Contains(text, part) })
}

func (s *Server) sidecarJob(ctx context.Context, c call) (job, error) {
	at := slices.IndexFunc(s.Sidecars, func(sidecar Sidecar) bool { return slices.Contains(sidecar.Programs, c.Program) })
	if at < 0 {
		return job{}, failure.New(failure.Denied, "no sidecar runs %.80q", c.Program)
	}
	sidecar, root := s.Sidecars[at], s.Target.Root
	if s.Target.Derived || !fence.Within(c.Dir, root) {
		return job{}, fmt.Errorf("%s runs in the sidecar %s, which does not have the folder %s", c.Program, sidecar.Name, c.Dir)
	}
	env, err := sidecar.Reach(ctx)
	if err != nil {
		return job{}, err
	}
	// One file name in common shows that both see the same folder. The lists need not be equal, since other processes may be writing there.
	there, here := namesIn(env.Machine, env.Dir), namesIn(s.Target.Machine, root)
	if len(here) > 0 && !slices.ContainsFunc(here, func(name string) bool { return slices.Contains(there, name) }) {
		return job{}, fmt.Errorf("the sidecar %s has other files in %s than %s has; give both the same folder", sidecar.Name, env.Dir, root)
	}
	command := machine.Command{Argv: append([]string{c.Program}, c.Args...), Dir: path.Join(env.Dir, path.Clean(c.Dir)[len(root):]), Env: slices.Clone(env.Vars)}
	for _, variable := range slices.Concat(s.withheldSecrets(), c.Env) {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(sidecar.Vars, name) {
			command.Env = append(command.Env, variable)
		}
	}
	err = confine(env, &command, "")
	return job{Command: command, on: env.Machine, timeout: sidecar.Timeout}, err
}

// withheldSecrets returns the secret variables that an anchored CLI has and its commands lack, except its
// account's. A sidecar that names one gets it from here, so that it never passes through the target.
func (s *Server) withheldSecrets() []string {
	if !s.anchored() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.cliVars), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return !secret.Holds(name, value) || slices.Contains(s.Private, name) || containsAny(value, s.Secrets)
	})
}

func namesIn(on machine.Machine, folder string) (names []string) {
	dir, err := on.OpenDir(folder)
	if err != nil {
		return nil // starting the command will say why
	}
	defer dir.Close()
	names, _ = fs.Glob(dir, "*") // the pattern is well formed
	return names
}

// confine fences a command as the agent's own would be. It may also write folder, unless that is "".
func confine(env *environment.Environment, command *machine.Command, folder string) error {
	request := env.Request()
	request.CLI = new(layout.CLI)
	if folder != "" {
		request.CLI.State = []string{folder}
	}
	return env.Confine(command, request)
}

// shellArgs are what bash was called with.
type shellArgs struct {
	isCommand bool     // there was a -c
	options   []string // those that change what a script does, and not those for a login or a terminal
	operands  []string // the script, and its arguments
}

func readShellArgs(args []string) (read shellArgs) {
	for len(args) > 0 && strings.IndexAny(args[0], "-+") == 0 {
		option := args[0]
		args = args[1:]
		if option == "--rcfile" || option == "--init-file" {
			args = args[min(1, len(args)):]
		}
		if strings.HasPrefix(option, "--") {
			continue
		}
		for _, letter := range option[1:] {
			switch alone := option[:1] + string(letter); {
			case letter == 'c':
				read.isCommand = true
			case strings.ContainsRune("eux", letter):
				read.options = append(read.options, alone)
			case strings.ContainsRune("oO", letter) && len(args) > 0:
				read.options = append(read.options, alone, args[0])
				args = args[1:]
			}
		}
	}
	read.operands = args
	return read
}
