// Package shell runs the commands that the user types after a "!". They are the user's own, so they have no fence.
package shell

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/machine/supervisor"
)

// MaxOutput is how many bytes of the end of a command's output are kept.
const MaxOutput = 1 << 20

// A Command is a line that runs in the user's shell, with no input and no terminal. Nothing
// that it starts outlives it, or hmz. It is safe for concurrent use.
type Command struct {
	lifeline *os.File
	done     chan struct{}
	status   int // set before done is closed

	mu          sync.Mutex // guards the rest
	output      []byte
	written     int64
	interrupted bool
}

// Start runs line in dir.
func Start(dir, line string) (*Command, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c := &Command{lifeline: ours, done: make(chan struct{})}
	cmd, err := supervisor.Command([]string{cmp.Or(os.Getenv("SHELL"), "sh"), "-c", line}, theirs, nil, nil)
	if err == nil {
		cmd.Dir = dir
		cmd.Stdout = c
		cmd.Stderr = c
		cmd.WaitDelay = time.Second
		err = cmd.Start()
	}
	if err != nil {
		_ = ours.Close()
		return nil, fmt.Errorf("the command did not start: %w", err)
	}
	go func() {
		defer close(c.done)
		defer ours.Close()
		_ = cmd.Wait() // the status tells how it ended
		c.status = cmd.ProcessState.ExitCode()
	}()
	return c, nil
}

// Write takes the command's output.
func (c *Command) Write(chunk []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written += int64(len(chunk))
	c.output = append(c.output, chunk...)
	if len(c.output) > 2*MaxOutput {
		c.output = c.output[:copy(c.output, c.output[len(c.output)-MaxOutput:])]
	}
	return len(chunk), nil
}

// Written counts the bytes of output so far.
func (c *Command) Written() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.written
}

// Output returns the end of the output so far.
func (c *Command) Output() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.output[max(len(c.output)-MaxOutput, 0):])
}

// Interrupt sends SIGINT. A second call ends the command by force.
func (c *Command) Interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	// These fail only if the command has ended already.
	if c.interrupted {
		_ = c.lifeline.Close()
	} else {
		_, _ = c.lifeline.Write([]byte{byte(syscall.SIGINT)})
	}
	c.interrupted = true
}

// Wait returns the exit status, once the command and all that it started have ended.
func (c *Command) Wait() int {
	<-c.done
	return c.status
}
