// Package shim carries a CLI's commands from its own fence into that of its tools.
//
// In the CLI's fence a shim stands for each program. It hands its arguments, variables
// and standard streams to the server in the other fence, over a unix socket, and exits
// as the command did. Both are hmz's own binary, started again.
//
// The package must not import net, or each command would wait for most of hmz to initialise.
package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/fdlink"
)

// The words after "hmz internal" that start a shim and the server.
const (
	CallVerb  = "tool-shim"   // SETUP PROGRAM ARG...
	ServeVerb = "tool-server" // SETUP [PROGRAM ARG...]
)

// Script is the name of the shim that takes a shell's script as its last argument.
const Script = "hmz-tool"

const (
	socketName = "socket"
	// patience is how long a shim waits for a server that is still starting.
	patience = time.Minute

	statusCannotRun = 126
	statusNotFound  = 127
)

// A Setup is what the shims and the server know. It lies in a file that neither fence can write.
type Setup struct {
	Folder string // holds the socket
	Bin    string // holds the shims, and leads the CLI's PATH
	Home   string // the CLI's
	// Withheld are the variables that no command gets. Pinned are those that it gets from
	// the server, since each fence has its own values.
	Withheld, Pinned []string
	// Preamble and Returns are those of the manifest's ToolFence.
	Preamble, Returns string
}

// A call asks the server to run one command. Its texts are bytes, since JSON would alter
// a string that is not UTF-8.
type call struct {
	Argv, Env [][]byte
	Dir       []byte
	Detached  bool // the shim has a process session of its own, and so must the command
	// Mention is how the script names its preamble, and Preamble is that file's content.
	Mention, Preamble []byte
	Returns           bool // the command needs a temporary file in the variable that Setup.Returns names
}

// A result answers a call.
type result struct {
	Status   int
	Returned []byte
}

// The shim and the server run from init, so that any program that embeds hmz can act as both.
func init() {
	if len(os.Args) < 4 || os.Args[1] != "internal" || os.Args[2] != CallVerb && os.Args[2] != ServeVerb {
		return
	}
	run := forward
	if os.Args[2] == ServeVerb {
		run = serve
	}
	status := 0
	setup, err := readSetup(os.Args[3])
	if err == nil {
		status, err = run(setup, os.Args[4:])
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "hmz: cannot run a command in the tools' fence: %v\n", err)
		status = statusCannotRun
	}
	os.Exit(status)
}

func readSetup(path string) (setup Setup, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return setup, err
	}
	err = json.Unmarshal(text, &setup)
	return setup, err
}

// forward has the server run argv. If this process is killed, the server ends the command.
func forward(setup Setup, argv []string) (int, error) {
	if len(argv) == 0 {
		return 0, errors.New("no program was given")
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	session, _ := unix.Getsid(0) // it cannot fail for this process
	c := call{Dir: []byte(dir), Detached: session == unix.Getpgrp()}
	if argv[0] == Script {
		script := argv[len(argv)-1]
		argv = []string{Script, script}
		c.Mention, c.Preamble = setup.preambleOf(script)
	}
	returns := os.Getenv(setup.Returns)
	c.Returns = setup.inHome(returns)
	c.Argv = toBytes(argv)
	c.Env = toBytes(setup.passed(os.Environ()))

	link, err := dial(setup.Folder)
	if err != nil {
		return 0, err
	}
	if err := fdlink.Send(link, c, []int{0, 1, 2}); err != nil {
		return 0, err
	}
	var r result
	if json.NewDecoder(link).Decode(&r) != nil {
		return 0, errors.New("that fence has ended")
	}
	if c.Returns && len(r.Returned) > 0 {
		err = appendTo(returns, r.Returned)
	}
	return r.Status, err
}

// passed returns the variables that a command may have.
func (s Setup) passed(env []string) (kept []string) {
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		if !slices.Contains(s.Withheld, name) && !slices.Contains(s.Pinned, name) {
			kept = append(kept, s.withoutShims(variable))
		}
	}
	return kept
}

// withoutShims takes the shims off each PATH in text.
func (s Setup) withoutShims(text string) string { return strings.ReplaceAll(text, s.Bin+":", "") }

func (s Setup) inHome(path string) bool {
	return strings.HasPrefix(filepath.Clean(path), filepath.Clean(s.Home)+"/")
}

// preambleOf returns the words by which a script names its preamble, and what that holds.
func (s Setup) preambleOf(script string) (mention, content []byte) {
	pattern, err := regexp.Compile(s.Preamble)
	if err != nil {
		return nil, nil
	}
	match := pattern.FindStringSubmatch(script)
	if len(match) != 2 {
		return nil, nil
	}
	path := strings.Trim(match[1], "'")
	if !s.inHome(path) {
		return nil, nil
	}
	text, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, nil // the script then misses it too, as it would have anyway
	}
	return []byte(match[1]), []byte(s.withoutShims(string(text)))
}

func appendTo(path string, content []byte) error {
	file, err := os.OpenFile(filepath.Clean(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// dial connects to the server. It first enters the folder, since a socket's whole path may be too long for its address.
func dial(folder string) (*os.File, error) {
	if err := os.Chdir(folder); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(patience)
	for {
		socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			return nil, err
		}
		err = unix.Connect(socket, &unix.SockaddrUnix{Name: socketName})
		if err == nil {
			return os.NewFile(uintptr(socket), socketName), nil
		}
		unix.Close(socket)
		starting := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.EINTR)
		if !starting || time.Now().After(deadline) {
			return nil, fmt.Errorf("its server does not answer: %w", err)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func toBytes(texts []string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

func toStrings(texts [][]byte) (all []string) {
	for _, text := range texts {
		all = append(all, string(text))
	}
	return all
}
