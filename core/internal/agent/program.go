package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// findProgram seeks the CLI on another machine, and failing that sends this one's.
func (s *Session) findProgram(ctx context.Context, b *berth, facts machine.Facts) (err error) {
	cli, vars := &b.Adapter.CLI, settings.Environ(b.Account.Vars)
	name, here := b.programName(vars), b.Agent
	if cli.Path, b.program, err = s.far.Find(ctx, name, vars["PATH"]); err != nil {
		return err
	}
	why := "is not on the PATH of " + facts.Name
	if cli.Path != "" {
		if len(cli.Allowed) == 0 {
			return nil
		}
		version, err := s.versionOf(ctx, *b)
		if err != nil || cli.Allowed.Holds(version) {
			return err
		}
		why = fmt.Sprintf("is version %s on %s, and the project pins %s", cmp.Or(version, "unknown"), facts.Name, cli.Allowed)
	}
	own, err := here.sendable(facts, name, why)
	if err != nil {
		return err
	}
	if _, told := s.crew.sent.LoadOrStore(name, true); !told {
		s.note("%s %s, which gets this machine's copy", name, why)
	}
	defer s.pauseWatchdog()()
	if cli.Path, err = s.far.Send(ctx, own, name); err != nil {
		return err
	}
	b.program = cli.Path
	_, err = s.versionOf(ctx, *b)
	return err
}

func (a Agent) programName(vars map[string]string) string {
	added := a.Adapter.CLI.Added
	if added == nil {
		return a.Adapter.Manifest.Program
	} else if rest, inHome := strings.CutPrefix(added.Command[0], "~/"); inHome {
		return path.Join(vars["HOME"], rest)
	}
	return added.Command[0]
}

// sendable returns this machine's copy of the CLI, if it would run on another. why says what is wrong with that one's.
func (a Agent) sendable(facts machine.Facts, name, why string) (string, error) {
	own, _ := filepath.EvalSymlinks(a.Adapter.CLI.Path) // "" is no program
	if !a.Adapter.Manifest.SelfContained || facts.Platform != runtime.GOOS+"/"+runtime.GOARCH || !isNative(own) {
		return "", failure.New(failure.Missing, "%s %s, and cannot be sent there; install it there with: %s", name, why, cmp.Or(a.Adapter.Manifest.Install, "its own installer"))
	}
	return own, nil
}

func (s *Session) versionOf(ctx context.Context, b berth) (string, error) {
	args := b.Adapter.Manifest.VersionArgs
	if len(args) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	printed, said := &machine.Excerpt{Head: keptStderr}, &machine.Excerpt{Tail: keptStderr}
	status, err := machine.Run(ctx, s.far, machine.Command{Argv: append([]string{b.Adapter.CLI.Path}, args...), Dir: "/", Env: b.Account.Vars, Stderr: said}, printed)
	if err == nil && status != 0 {
		err = failure.New(failure.Missing, "%s does not run on its machine (%s), which may lack a library; install it there with: %s",
			b.Adapter.CLI.Path, strings.TrimSpace(said.String()), b.Adapter.Manifest.Install)
	}
	return adapter.VersionIn([]byte(printed.String())), err
}

// isNative reports whether a file is a program of its own, and not a script that starts one.
func isNative(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 2)
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) != "#!"
}
