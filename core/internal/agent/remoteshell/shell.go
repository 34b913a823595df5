package remoteshell

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine"
)

// A job is a call, as a machine can run it.
type job struct {
	machine.Command
	on      machine.Machine
	timeout time.Duration
	after   func(*wire) // may be nil
}

// eitherShell prefers bash, which CLIs write for, and takes options, a script and its arguments.
const eitherShell = `command -v bash >/dev/null && exec bash -c "$@"; exec sh -c "$@"`

func (t *Server) shellJob(c call) (j job, err error) {
	args := readShellArgs(c.Args)
	if c.Program == scriptShim {
		args = shellArgs{operands: c.Args[max(0, len(c.Args)-1):]}
	}
	script := args.operands
	if len(script) == 0 {
		return j, errors.New("no command was given")
	}
	j.on, j.Dir = t.Target.Machine, cmp.Or(c.Dir, t.Target.Dir)
	if omit, err := regexp.Compile(t.Shell.Omit); err == nil { // which the manifest's check has seen to
		script[0] = omit.ReplaceAllString(script[0], "")
	}
	script[0], j.after = t.divertReport(script[0])
	j.Argv = slices.Concat([]string{"/bin/sh", "-c", eitherShell, "sh"}, args.options, script)
	j.Env = slices.Concat(t.Target.Vars, t.crossing(c.Env), t.Target.Named)
	err = confine(t.Target, &j.Command, t.far.folder)
	t.far.lead(&j.Command, true)
	return j, err
}

// divertReport has a script write its report on the target, and returns how to hand that to the shim.
func (t *Server) divertReport(script string) (string, func(*wire)) {
	pattern, err := regexp.Compile(t.Shell.Report)
	if err != nil || pattern.NumSubexp() != 1 {
		return script, nil
	}
	at := pattern.FindStringSubmatchIndex(script)
	if at == nil || at[2] < 0 {
		return script, nil
	}
	wanted, name := strings.Trim(script[at[2]:at[3]], "'"), rand.Text()
	return script[:at[2]] + shellescape.Quote(path.Join(t.far.folder, name)) + script[at[3]:], func(w *wire) {
		dir, err := t.Target.Machine.OpenDir(t.far.folder)
		if err != nil {
			return
		}
		defer dir.Close()
		if file, err := dir.Open(name); err == nil { // a script that fails writes none
			defer file.Close()
			data, _ := io.ReadAll(io.LimitReader(file, 64<<10))
			if rest, inWorkdir := bytes.CutPrefix(data, []byte(t.Target.Shown())); inWorkdir { // it names the folder that the script ended in
				data = append([]byte(t.workdir), rest...)
			}
			w.send(frame{Kind: report, Path: wanted, Data: data})
		}
	}
}

// crossing returns those of a command's variables that mean the same on the target, and are no secret.
func (t *Server) crossing(vars []string) []string {
	names := strings.Fields("DISPLAY HOME HOSTNAME HOSTTYPE LOGNAME MACHTYPE MAIL OLDPWD OSTYPE PATH PWD SECURITYSESSIONID SHELL SHLVL TEMP TMP TMPDIR USER WAYLAND_DISPLAY _ BASH_ENV")
	prefixes := strings.Fields("Apple DYLD_ HUMANIZE_ LD_ SSH_ XDG_ XPC_ __CF")
	t.mu.Lock()
	names = append(names, t.Private...)
	t.mu.Unlock()
	// Beside secrets, what the fence and the tether have set here.
	clues := append(slices.Clone(t.Secrets), t.Files, "//127.0.0.1:")
	if scratch := settings.Environ(vars)["TMPDIR"]; strings.Contains(scratch, "/hmz-fence-") {
		clues = append(clues, scratch)
	}
	return slices.DeleteFunc(slices.Clone(vars), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name) || secret.Holds(name, value) ||
			slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
			slices.ContainsFunc(clues, func(clue string) bool { return clue != "" && strings.Contains(value, clue) })
	})
}

// shellArgs are what bash was called with.
type shellArgs struct {
	isCommand bool     // with -c
	options   []string // those that change what a script does; not those of a login or a terminal
	operands  []string // the script, and its arguments
}

func readShellArgs(args []string) (read shellArgs) {
	for len(args) > 0 && strings.IndexAny(args[0], "-+") == 0 {
		option := args[0]
		if args = args[1:]; strings.HasPrefix(option, "--") {
			if option == "--rcfile" || option == "--init-file" {
				args = args[min(1, len(args)):]
			}
			continue
		}
		for _, letter := range option[1:] {
			switch alone := option[:1] + string(letter); {
			case letter == 'c':
				read.isCommand = true
			case strings.ContainsRune("eux", letter):
				read.options = append(read.options, alone)
			case strings.ContainsRune("oO", letter) && len(args) > 0:
				read.options, args = append(read.options, alone, args[0]), args[1:]
			}
		}
	}
	read.operands = args
	return read
}
