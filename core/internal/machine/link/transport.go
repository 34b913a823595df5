package link

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"hmz.local/core/internal/machine"
)

// A transport is the command whose standard streams lead to the far end.
type transport struct {
	*bufio.Reader
	io.WriteCloser
	cmd     *exec.Cmd
	closing sync.Once

	mu     sync.Mutex
	stderr machine.Excerpt
}

type stderrOf struct{ *transport }

func (t stderrOf) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stderr.Write(data)
}

func (t *transport) said() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ReplaceAll(t.stderr.String(), "\r", ""))
}

func launch(cmd *exec.Cmd) (t *transport, err error) {
	t = &transport{cmd: cmd, stderr: machine.Excerpt{Tail: 2 << 10}}
	cmd.Stderr, cmd.WaitDelay = stderrOf{t}, 100*time.Millisecond // a shared connection keeps the pipe
	if t.WriteCloser, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	t.Reader = bufio.NewReaderSize(output, 64<<10)
	return t, cmd.Start()
}

// kill asks first, so that srun can end its step.
func (t *transport) kill() {
	_ = t.cmd.Process.Signal(syscall.SIGTERM)
	time.AfterFunc(time.Second, func() { _ = t.cmd.Process.Kill() })
}

// Close ends the far end's input, and waits for it to go.
func (t *transport) Close() error {
	t.closing.Do(func() {
		t.WriteCloser.Close()
		defer time.AfterFunc(goodbye, t.kill).Stop()
		_ = t.cmd.Wait() // its words say more than its status
	})
	return nil
}

func (t *transport) handshake() error {
	system, err := t.hear()
	if err != nil {
		return err
	}
	hmz, err := hmzFor(strings.NewReplacer(" ", "/", "x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(system)))
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(t, hmz.digest, hmz.size); err != nil {
		return err
	}
	word, err := t.hear()
	if err == nil && word == "send" {
		if _, err = io.Copy(t, hmz.content()); err == nil {
			_, err = t.hear()
		}
	}
	return err
}

// hear returns what follows the next marker, past any chatter of a login shell.
func (t *transport) hear() (string, error) {
	late := time.AfterFunc(patience, t.kill)
	for {
		line, err := t.ReadSlice('\n')
		if _, said, marked := strings.Cut(string(line), marker); marked && err == nil {
			late.Stop()
			return strings.TrimSpace(said), nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			if !late.Stop() {
				return "", fmt.Errorf("it did not answer within %s", patience)
			}
			return "", errors.New("it hung up without a word; see that its ~/.profile does not exit or exec another shell")
		}
	}
}
