package remoteshell

import (
	"bufio"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

const statusCannotRun = 126

// As with the supervisor, any program that embeds the host is its own shim.
func init() {
	if len(os.Args) < 5 || os.Args[1] != "internal" || os.Args[2] != "shim" {
		return
	}
	status, err := shim(os.Args[3], os.Args[4], os.Args[5:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "hmz: cannot run %s: %v\n", os.Args[4], err)
		status = statusCannotRun
	}
	os.Exit(status)
}

func shim(doorFile, program string, args []string) (status int, err error) {
	if program == shellShim && !readShellArgs(args).isCommand {
		return 0, ownShell(filepath.Dir(doorFile), args)
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	w, err := knock(doorFile)
	if err != nil {
		return 0, err
	}
	dir, _ := os.Getwd() // "" is the workdir
	w.send(call{program, dir, args, os.Environ()})
	go func() {
		for caught := range signals {
			w.send(frame{Kind: signalled, Number: int(caught.(syscall.Signal))})
		}
	}()
	room := make(chan struct{}, 1)
	go func() {
		for buffer, n := make([]byte, 64<<10), 1; n > 0; <-room {
			n, _ = os.Stdin.Read(buffer)
			w.send(frame{Kind: input, Data: buffer[:n]})
		}
	}()
	for {
		var f frame
		if w.Decode(&f) != nil {
			return 0, errors.New("the run has ended")
		}
		switch f.Kind {
		case output:
			_, _ = os.Stdout.Write(f.Data) // a broken pipe ends this process, and so the command
		case errput:
			_, _ = os.Stderr.Write(f.Data)
		case taken:
			room <- struct{}{}
		case report:
			_ = os.WriteFile(f.Path, f.Data, 0o600) // the CLI does without
		case exited:
			return f.Number, nil
		}
	}
}

func knock(doorFile string) (*wire, error) {
	var d door
	text, err := os.ReadFile(doorFile)
	if err = errors.Join(err, json.Unmarshal(text, &d)); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", d.Address)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(conn, "POST /shim HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", d.Address, d.Token)
	in := bufio.NewReader(conn)
	if line, _ := in.ReadString('\n'); line != welcome {
		return nil, errors.New("its session has ended")
	}
	return &wire{Decoder: gob.NewDecoder(in), out: gob.NewEncoder(conn)}, nil
}

// ownShell becomes this machine's bash, for a script that is part of the CLI.
func ownShell(folder string, args []string) error {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return filepath.Dir(dir) == folder })
	for _, dir := range dirs {
		if bash, err := exec.LookPath(filepath.Join(dir, shellShim)); err == nil {
			return syscall.Exec(bash, append([]string{bash}, args...), os.Environ()) //nolint:gosec // its caller's own words
		}
	}
	return exec.ErrNotFound
}
