// Package forward is the side of a shim that runs in the CLI's fence.
//
// A CLI may start a shim dozens of times for one command, so each millisecond counts. Go initialises packages
// in the order of their names, each after its imports, and most of hmz's libraries wait for reflect or strings.
// So this package must import neither, even through bufio or fmt. A test checks that.
package forward

import (
	"bytes"
	"errors"
	"os"
	"path"
	"slices"
	"syscall"
	"time"
)

const (
	// Script is the name of the shim that takes a shell's script as its last argument.
	Script = "hmz-tool"
	// SocketName is the server's socket, in [Setup.Folder].
	SocketName = "socket"
	// StatusCannotRun is a shell's status for a command that did not start.
	StatusCannotRun = 126

	// verb and the path of the setup file are one word, since a #! line can pass only one.
	verb = "internal-tool-shim="
	// patience is how long a shim waits for a server that is still starting.
	patience = time.Minute
)

// Word returns hmz's first argument for a shim. The path of the shim's own file and its arguments follow.
func Word(setupFile string) string { return verb + setupFile }

// A shim runs from init, so that any program that embeds hmz can act as one. That of a script needs
// regular expressions, and is left to package shim.
func init() {
	if setupFile, argv, ok := Invoked(); ok && argv[0] != Script {
		Exit(setupFile, func(setup Setup) (int, error) { return setup.Run(Call{Argv: argv}) })
	}
}

// Invoked reports whether this process is a shim, and returns the command that it stands for.
func Invoked() (setupFile string, argv []string, ok bool) {
	if len(os.Args) < 3 || !hasPrefix(os.Args[1], verb) {
		return "", nil, false
	}
	return os.Args[1][len(verb):], append([]string{path.Base(os.Args[2])}, os.Args[3:]...), true
}

func hasPrefix(text, prefix string) bool {
	return len(text) >= len(prefix) && text[:len(prefix)] == prefix
}

// Exit reads the setup, and ends this process with the status that run returns.
func Exit(setupFile string, run func(Setup) (int, error)) {
	status := 0
	setup, err := readSetup(setupFile)
	if err == nil {
		status, err = run(setup)
	}
	if err != nil {
		_, _ = os.Stderr.WriteString("hmz: cannot run a command in the tools' fence: " + err.Error() + "\n") // the status tells too
		status = StatusCannotRun
	}
	os.Exit(status)
}

func readSetup(name string) (setup Setup, err error) {
	file, err := os.Open(name)
	if err != nil {
		return setup, err
	}
	defer file.Close()
	err = Decode(file, &setup)
	return setup, err
}

// Run completes a call with this process's folder, variables and streams, and has the server
// carry it out. If this process is killed, the server ends the command.
func (s Setup) Run(c Call) (status int, err error) {
	if c.Dir, err = os.Getwd(); err != nil {
		return 0, err
	}
	c.Detached = session() == syscall.Getpgrp()
	c.Env = s.passed(os.Environ())
	returns := os.Getenv(s.Returns)
	c.Returns = s.InHome(returns)

	socket, err := dial(s.Folder)
	if err != nil {
		return 0, err
	}
	if err := syscall.Sendmsg(socket, []byte{0}, syscall.UnixRights(0, 1, 2), nil, 0); err != nil {
		return 0, err
	}
	link := os.NewFile(uintptr(socket), SocketName)
	if _, err := link.Write(Encode(&c)); err != nil {
		return 0, err
	}
	var r Result
	if Decode(link, &r) != nil {
		return 0, errors.New("that fence has ended")
	}
	if c.Returns && r.Returned != "" {
		err = appendTo(returns, r.Returned)
	}
	return r.Status, err
}

// passed returns the variables that a command may have.
func (s Setup) passed(env []string) (kept []string) {
	for _, variable := range env {
		names := func(name string) bool { return variable == name || hasPrefix(variable, name+"=") }
		if !slices.ContainsFunc(s.Withheld, names) && !slices.ContainsFunc(s.Pinned, names) {
			kept = append(kept, s.WithoutShims(variable))
		}
	}
	return kept
}

// WithoutShims takes the shims off each PATH in text.
func (s Setup) WithoutShims(text string) string {
	return string(bytes.ReplaceAll([]byte(text), []byte(s.Bin+":"), nil))
}

// InHome reports whether a path lies in the CLI's home.
func (s Setup) InHome(name string) bool {
	return hasPrefix(path.Clean(name), path.Clean(s.Home)+"/")
}

func appendTo(name, content string) error {
	file, err := os.OpenFile(path.Clean(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

// dial connects to the server. It first enters the folder, since a socket's whole path may be too long for its address.
func dial(folder string) (socket int, err error) {
	if err := os.Chdir(folder); err != nil {
		return 0, err
	}
	deadline := time.Now().Add(patience)
	for {
		socket, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		if err != nil {
			return 0, err
		}
		err = syscall.Connect(socket, &syscall.SockaddrUnix{Name: SocketName})
		if err == nil {
			return socket, nil
		}
		syscall.Close(socket)
		starting := errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EINTR)
		if !starting || time.Now().After(deadline) {
			return 0, errors.New("its server does not answer: " + err.Error())
		}
		time.Sleep(2 * time.Millisecond)
	}
}
