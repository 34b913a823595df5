package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"hmz.local/sdk/plugin"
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

// directive returns what makes the step of that name, or nil.
func directive(name string) func(argument string) step {
	return map[string]func(string) step{
		"SAY":      say,
		"RUN":      run,
		"ASK":      ask,
		"TOOL":     useTool,
		"DELEGATE": delegate,
		"MODEL":    consult,
		"FAIL":     fail,
		"HANG":     numeric(sleep),
		"EVENTS":   numeric(chatter),
		"BIG":      numeric(sayBytes),
		"EXIT":     numeric(exit),
		"HISTORY":  func(string) step { return sayHistory },
	}[name]
}

// obey returns a step for each NAME<<argument>> in the prompt, or else an echo.
func obey(prompt string) []step {
	var steps []step
	for rest := prompt; ; {
		before, after, opened := strings.Cut(rest, "<<")
		if !opened {
			break
		}
		rest = after
		name := before[len(strings.TrimRight(before, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")):]
		if makeStep := directive(name); makeStep != nil {
			argument, tail, closed := strings.Cut(after, ">>")
			if !closed {
				break
			}
			steps = append(steps, makeStep(argument))
			rest = tail
		}
	}
	if steps == nil {
		return []step{say(prompt)}
	}
	return steps
}

// unescape turns square brackets into the angle brackets of an inner directive,
// which would have ended the outer one.
func unescape(text string) string { return strings.NewReplacer("[[", "<<", "]]", ">>").Replace(text) }

func numeric(makeStep func(float64) step) func(string) step {
	const most = 1 << 30
	return func(argument string) step {
		if n, err := strconv.ParseFloat(strings.TrimSpace(argument), 64); err == nil && n >= 0 && n <= most {
			return makeStep(n)
		}
		return func(*turn) error { return fmt.Errorf("<<%s>> is not a number from 0 to %d", argument, most) }
	}
}

// raise waits for the verdict on a moment, if anybody listens for it.
func (t *turn) raise(hook plugin.Hook) (refusal string, err error) {
	if !slices.Contains(t.hooks, string(hook.Moment)) {
		return "", nil
	}
	t.send(Message{Type: Raised, Hook: &hook})
	return t.await(nil, Answer)
}

// guarded returns a step that runs use only if no hook blocks it. Every tool raises both the veto and the permission request.
func guarded(tool, command string, input any, use step) step {
	return func(t *turn) error {
		arguments, err := json.Marshal(input)
		if err != nil {
			return err
		}
		t.calls++
		end := Message{Type: Returned, Call: t.calls, Kind: string(failure.Failed)}
		t.log.note(Message{Type: Called, Call: t.calls, Tool: tool, Text: cmp.Or(command, string(arguments))})
		defer func() { t.log.note(end) }()
		for _, moment := range []plugin.Moment{plugin.PreToolUse, plugin.PermissionRequest} {
			refusal, err := t.raise(plugin.Hook{Moment: moment, Tool: tool, Input: arguments, Command: command})
			if err != nil {
				return err
			}
			if refusal != "" {
				return say(refusal)(t)
			}
		}
		err = use(t)
		if err == nil {
			end.Kind = ""
		}
		return err
	}
}

// delegate has a sub-agent obey the directives in task.
func delegate(task string) step {
	const name = "helper"
	return guarded("delegate", "", object{"task": task}, func(t *turn) error {
		if _, err := t.raise(plugin.Hook{Moment: plugin.SubagentStart, Subagent: name, Text: task}); err != nil {
			return err
		}
		for _, next := range obey(unescape(task)) {
			if err := next(t); err != nil {
				return err
			}
		}
		_, err := t.raise(plugin.Hook{Moment: plugin.SubagentStop, Subagent: name, Text: t.answer})
		return err
	})
}
