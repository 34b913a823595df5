package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// A step is one thing that the agent does. An error fails the turn.
type step func(*turn) error

func say(text string) step {
	return func(t *turn) error {
		t.answer = text
		if text != "" {
			t.log.note(Message{Type: Said, Text: text})
			t.send(Message{Type: Said, Text: text})
		}
		return nil
	}
}

// run says what a command prints. As for a real agent, a command that fails
// does not fail the turn.
func run(command string) step {
	return guarded("run", command, object{"command": command}, func(t *turn) error {
		t.send(Message{Type: Used, Text: "run " + command})
		var output []byte
		if err := t.meanwhile(func(ctx context.Context) (err error) {
			cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv(ShellVar), "/bin/sh"), "-c", command)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
			cmd.WaitDelay = time.Second // a background child may hold the output for ever
			output, err = cmd.CombinedOutput()
			if cmd.ProcessState == nil { // it never started
				return err
			}
			return nil
		}); err != nil {
			return err
		}
		if text := strings.TrimSpace(string(output)); text != "" {
			return say(text)(t)
		}
		return nil
	})
}

func write(path, content string) step {
	return guarded("write", "", object{"path": path, "content": content}, func(t *turn) error {
		t.send(Message{Type: Used, Text: "write " + path})
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(content), 0o666)
	})
}

func ask(question string) step {
	return func(t *turn) error {
		t.send(Message{Type: Asked, Text: question})
		answer, err := t.await(nil, Answer)
		if err != nil {
			return err
		}
		return say("answer: " + cmp.Or(answer, "(none)"))(t)
	}
}

// fail takes a kind, or "kind: message".
func fail(how string) step {
	kind, message, _ := strings.Cut(how, ":")
	kind = cmp.Or(strings.TrimSpace(kind), string(failure.Failed))
	message = cmp.Or(strings.TrimSpace(message), "scripted failure: "+kind)
	return func(*turn) error { return failure.New(failure.Kind(kind), "%s", message) }
}

// sleep is cut short by a steer.
func sleep(seconds float64) step {
	return func(t *turn) error {
		timer, stop := context.WithTimeout(context.Background(), time.Duration(seconds*float64(time.Second)))
		defer stop()
		_, err := t.await(timer.Done(), Steer)
		return err
	}
}

func chatter(events float64) step {
	return func(t *turn) error {
		for i := range int(events) {
			t.answer = fmt.Sprint("event ", i+1)
			t.send(Message{Type: Said, Text: t.answer})
		}
		return nil
	}
}

func sayBytes(size float64) step {
	return func(t *turn) error { // like chatter, it leaves its filler out of the log
		t.answer = strings.Repeat("x", int(size))
		if t.answer != "" {
			t.send(Message{Type: Said, Text: t.answer})
		}
		return nil
	}
}

func sayHistory(t *turn) error {
	prompts := t.log.prompts()
	return say(strings.Join(prompts[:len(prompts)-1], "\n"))(t)
}

func exit(status float64) step {
	return func(*turn) error {
		fmt.Fprintln(os.Stderr, "scripted exit")
		os.Exit(int(status))
		return nil
	}
}
