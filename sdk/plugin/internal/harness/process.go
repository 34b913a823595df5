package harness

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// A process is a CLI in a process group of its own: enough for a test, where
// hmz has its supervisor.
type process struct {
	io.Writer
	io.ReadCloser
	input   io.Closer
	command *exec.Cmd
	stderr  strings.Builder
	done    chan struct{}
}

// StartProcess runs argv in dir, with env as its whole environment.
func StartProcess(argv []string, dir string, env []string) (client.Process, error) {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = dir, env
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.WaitDelay = time.Second

	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	// StdoutPipe would drop unread output when the process exits.
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirOutput.Close()
	p := &process{Writer: input, ReadCloser: output, input: input, command: command, done: make(chan struct{})}
	command.Stdout, command.Stderr = theirOutput, &p.stderr
	if err := command.Start(); err != nil {
		output.Close()
		return nil, failure.New(failure.Missing, "%v", err)
	}
	go func() {
		_ = command.Wait() // Exit reads the status
		p.signal(syscall.SIGKILL)
		close(p.done)
	}()
	return p, nil
}

func (p *process) signal(signal syscall.Signal) { _ = syscall.Kill(-p.command.Process.Pid, signal) }

func (p *process) CloseInput() error     { return p.input.Close() }
func (p *process) Done() <-chan struct{} { return p.done }

func (p *process) Stop() {
	p.signal(syscall.SIGTERM)
	go func() {
		select {
		case <-p.done:
		case <-time.After(2 * time.Second):
			p.signal(syscall.SIGKILL)
		}
	}()
}

func (p *process) Exit() plugin.Exit {
	exit := plugin.Exit{Status: p.command.ProcessState.ExitCode(), Stderr: p.stderr.String()}
	if status := p.command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		exit.Status = 128 + int(status.Signal())
	}
	return exit
}
