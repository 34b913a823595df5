package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/agent/toolfence/shim/forward"
	"hmz.local/core/internal/machine/fence/fdlink"
	"hmz.local/core/internal/machine/supervisor"
)

const (
	// grace is the time between SIGTERM and SIGKILL, for a command whose shim has died.
	grace = time.Second
	// mostReturned bounds what is carried back to the CLI.
	mostReturned = 1 << 20
)

// serve answers the shims for as long as the CLI's own server, argv, runs. With none it
// goes on until it is ended.
func serve(setup forward.Setup, argv []string) (int, error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	listener, err := listen(setup.Folder)
	if err != nil {
		return 0, err
	}
	if len(argv) == 0 {
		return 0, accept(setup, listener)
	}
	go func() { _ = accept(setup, listener) }() // the shims report a server that has gone
	cmd := exec.Command(argv[0], argv[1:]...)   //nolint:gosec // hmz chose the command
	cmd.Dir = dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return supervisor.Status(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
}

func listen(folder string) (int, error) {
	if err := os.Chdir(folder); err != nil {
		return 0, err
	}
	_ = os.RemoveAll(forward.SocketName) // an earlier server's socket would make binding fail
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	unix.CloseOnExec(listener)
	if err := unix.Bind(listener, &unix.SockaddrUnix{Name: forward.SocketName}); err != nil {
		return 0, err
	}
	return listener, unix.Listen(listener, unix.SOMAXCONN)
}

func accept(setup forward.Setup, listener int) error {
	for {
		socket, _, err := unix.Accept(listener)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNABORTED) {
			continue
		}
		if err != nil {
			return err
		}
		unix.CloseOnExec(socket)
		go answer(setup, os.NewFile(uintptr(socket), forward.SocketName))
	}
}

func answer(setup forward.Setup, link *os.File) {
	defer link.Close()
	defer unix.Shutdown(int(link.Fd()), unix.SHUT_RDWR) //nolint:errcheck // it only wakes the reader in await
	var c forward.Call
	fds, err := fdlink.ReceiveFDs(link)
	if err == nil {
		err = forward.Decode(link, &c)
	}
	var streams []*os.File
	for _, fd := range fds {
		streams = append(streams, os.NewFile(uintptr(fd), "stream"))
	}
	var r forward.Result
	if err == nil && len(streams) == 3 && len(c.Argv) > 0 {
		r, err = run(setup, c, streams, link)
		if err != nil {
			fmt.Fprintf(streams[2], "hmz: cannot run %s: %v\n", c.Argv[0], err)
			r.Status = forward.StatusCannotRun
		}
		if errors.Is(err, exec.ErrNotFound) {
			r.Status = statusNotFound
		}
	}
	for _, stream := range streams {
		stream.Close()
	}
	_, _ = link.Write(forward.Encode(&r)) // the shim may have gone
}

func run(setup forward.Setup, c forward.Call, streams []*os.File, link *os.File) (r forward.Result, err error) {
	argv, env := c.Argv, c.Env
	for _, name := range setup.Pinned {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	if argv[0] == forward.Script {
		argv = append(shellIn(env), "-c", argv[len(argv)-1])
	}
	if c.Mention != "" {
		copied, err := tempFile(c.Preamble)
		if err != nil {
			return r, err
		}
		defer os.Remove(copied)
		argv[len(argv)-1] = strings.Replace(argv[len(argv)-1], c.Mention, shellescape.Quote(copied), 1)
	}
	returned := ""
	if c.Returns {
		returned, err = tempFile("")
		if err != nil {
			return r, err
		}
		defer os.Remove(returned)
		env = append(env, setup.Returns+"="+returned)
	}
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:gosec // running the agent's commands is this server's job
	cmd.Dir = c.Dir
	cmd.Env = env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams[0], streams[1], streams[2]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: c.Detached}
	if err := cmd.Start(); err != nil {
		return r, err
	}
	r.Status = await(cmd, link)
	if file, err := os.Open(returned); err == nil {
		defer file.Close()
		text, _ := io.ReadAll(io.LimitReader(file, mostReturned)) // a part is better than none
		r.Returned = string(text)
	}
	return r, nil
}

// shellIn returns the words that start the shell which the CLI wrote its script for.
func shellIn(env []string) []string {
	shell := "/bin/sh"
	if found("bash") {
		shell = "bash"
	}
	for _, variable := range env {
		named, ok := strings.CutPrefix(variable, "SHELL=")
		if ok && slices.Contains([]string{"bash", "zsh"}, filepath.Base(named)) && found(named) {
			shell = named
		}
	}
	if filepath.Base(shell) == "bash" {
		return []string{shell, "--norc"} // with a socket for its input, it would read ~/.bashrc again
	}
	return []string{shell}
}

func found(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// tempFile writes a temporary file, which the caller removes.
func tempFile(content string) (string, error) {
	file, err := os.CreateTemp("", ".hmz-tool-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	return file.Name(), errors.Join(err, file.Close())
}

// end stops a command with all below it, since a shell may give each job a group of its own.
func end(cmd *exec.Cmd) {
	targets := supervisor.Tree(cmd.Process.Pid)
	if cmd.SysProcAttr.Setsid {
		targets = append(targets, -cmd.Process.Pid)
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		for _, target := range targets {
			_ = syscall.Kill(target, signal) // it may have ended
		}
		time.Sleep(grace)
	}
}

// await returns the command's status. It ends the command if the shim goes first.
func await(cmd *exec.Cmd, link *os.File) int {
	exited := make(chan struct{})
	defer close(exited)
	go func() {
		_, _ = link.Read(make([]byte, 1)) // the shim sends nothing more, so this returns when it ends
		select {
		case <-exited:
		default:
			end(cmd)
		}
	}()
	_ = cmd.Wait() // the status says it all
	return supervisor.Status(cmd.ProcessState.Sys().(syscall.WaitStatus))
}
