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
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
)

// The shims that stand for a shell. Any other shim has the name of a sidecar's program.
const (
	shellShim  = "bash"       // takes -c SCRIPT
	scriptShim = "hmz-script" // takes the script as its last argument
)

// shims are the stand-in programs on one machine. A CLI runs one in place of a shell or a tool, and it sends the command to the [Server].
type shims struct {
	folder  string
	address string // leads from that machine to the server; "" if there are no shims
	drops   int    // the machine's count of lost links when they were written
}

// A contact tells a shim how to reach its server. It is kept in a file, since a CLI may keep variables from its commands.
type contact struct{ Address, Token string }

// writeShims puts a shim for each program into a private folder of a machine.
func writeShims(ctx context.Context, on machine.Machine, folder string, server plugin.Endpoint, programs []string) (shims, error) {
	s := shims{folder: folder, drops: on.Drops()}
	if len(programs) == 0 {
		return s, nil
	}
	self, err := machine.Self(ctx, on)
	if err != nil {
		return s, err
	}
	if s.address, err = on.Forward(ctx, strings.TrimPrefix(server.URL, "http://")); err != nil {
		return s, err
	}
	encoded, _ := json.Marshal(contact{s.address, server.Token}) // strings always encode
	bin := shellescape.Quote(s.bin())
	files := []bundle.File{
		{Name: "contact", Data: encoded, Mode: 0o600},
		// A login shell's profile may set PATH anew, and bash reads this file after the profile.
		{Name: "bash-env", Data: []byte("case $PATH in " + bin + ":*) ;; *) PATH=" + bin + ":$PATH ;; esac\n"), Mode: 0o600},
	}
	for _, program := range programs {
		command := shellescape.QuoteCommand([]string{self, "internal", "shim", path.Join(folder, "contact"), program})
		files = append(files, bundle.File{Name: "shims/" + program, Data: []byte("#!/bin/sh\nexec " + command + " \"$@\"\n"), Mode: 0o700})
	}
	return s, machine.WriteFiles(on, folder, files)
}

func (s shims) bin() string { return path.Join(s.folder, "shims") }

// allow lets the shims reach the server from a command's fence.
func (s shims) allow(command *machine.Command) {
	if request := command.Layout; s.address != "" && request != nil && request.CLI != nil {
		request.CLI.Hosts = append(slices.Clone(request.CLI.Hosts), s.address)
	}
}

// putOnPath has a command find the shims before the real programs.
func (s shims) putOnPath(command *machine.Command) {
	if s.address != "" {
		command.Env = append(slices.Clone(command.Env), s.pathVariable(command.Env), "BASH_ENV="+path.Join(s.folder, "bash-env"))
	}
}

func (s shims) pathVariable(vars []string) string {
	return "PATH=" + s.bin() + ":" + settings.Environ(vars)["PATH"]
}

// welcome is the server's answer to a shim's HTTP request. After it, both sides speak gob.
const welcome = "hmz shim\n"

// A call is a shim's first message.
type call struct {
	Program, Dir string
	Args, Env    []string
}

// A frame is any later message, in either direction.
type frame struct {
	Kind   int
	Data   []byte
	Number int
	Path   string
}

const (
	stdinFrame = iota // empty at the end of the input; the shim sends the next only after a takenFrame
	stdoutFrame
	stderrFrame
	takenFrame
	signalFrame // Number is the signal
	reportFrame // Data is for the file at Path
	exitFrame   // Number is the status
)

// A wire is one end of the connection between a shim and its server.
type wire struct {
	*gob.Decoder
	mu  sync.Mutex
	out *gob.Encoder
}

// send ignores a failure, since the reading side meets it too.
func (w *wire) send(message any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.out.Encode(message)
}

// A stream sends what is written to it as frames of one kind.
type stream struct {
	*wire
	kind int
}

func (s stream) Write(data []byte) (int, error) {
	s.send(frame{Kind: s.kind, Data: data})
	return len(data), nil
}

// A shim is hmz's binary, started again. It runs from init, so that any program that embeds hmz is its own shim.
func init() {
	if len(os.Args) < 5 || os.Args[1] != "internal" || os.Args[2] != "shim" {
		return
	}
	status, err := runShim(os.Args[3], os.Args[4], os.Args[5:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "hmz: cannot run %s: %v\n", os.Args[4], err)
		status = statusCannotRun
	}
	os.Exit(status)
}

// runShim has the server run a program, and relays its streams and signals.
func runShim(contactFile, program string, args []string) (status int, err error) {
	if program == shellShim && !readShellArgs(args).isCommand {
		return 0, execOwnShell(filepath.Dir(contactFile), args)
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	w, err := dial(contactFile)
	if err != nil {
		return 0, err
	}
	dir, _ := os.Getwd() // the server takes "" for the workdir
	w.send(call{program, dir, args, os.Environ()})
	go func() {
		for caught := range signals {
			w.send(frame{Kind: signalFrame, Number: int(caught.(syscall.Signal))})
		}
	}()
	taken := make(chan struct{}, 1)
	go func() {
		buffer := make([]byte, 64<<10)
		for n := 1; n > 0; <-taken {
			n, _ = os.Stdin.Read(buffer)
			w.send(frame{Kind: stdinFrame, Data: buffer[:n]})
		}
	}()
	for {
		var f frame
		if w.Decode(&f) != nil {
			return 0, errors.New("the run has ended")
		}
		switch f.Kind {
		case stdoutFrame:
			_, _ = os.Stdout.Write(f.Data) // a broken pipe ends this process, and so the command
		case stderrFrame:
			_, _ = os.Stderr.Write(f.Data)
		case takenFrame:
			taken <- struct{}{}
		case reportFrame:
			_ = os.WriteFile(f.Path, f.Data, 0o600) // the CLI can do without the report
		case exitFrame:
			return f.Number, nil
		}
	}
}

func dial(contactFile string) (*wire, error) {
	var server contact
	text, err := os.ReadFile(contactFile)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &server); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", server.Address)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(conn, "POST /shim HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", server.Address, server.Token)
	in := bufio.NewReader(conn)
	if line, _ := in.ReadString('\n'); line != welcome {
		return nil, errors.New("its session has ended")
	}
	return &wire{Decoder: gob.NewDecoder(in), out: gob.NewEncoder(conn)}, nil
}

// execOwnShell replaces the shim with this machine's bash, for a script file that is part of the CLI.
func execOwnShell(folder string, args []string) error {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return filepath.Dir(dir) == folder })
	for _, dir := range dirs {
		if bash, err := exec.LookPath(filepath.Join(dir, shellShim)); err == nil {
			return syscall.Exec(bash, append([]string{bash}, args...), os.Environ()) //nolint:gosec // the arguments are its caller's own
		}
	}
	return exec.ErrNotFound
}
