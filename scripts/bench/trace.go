package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	tracedCalls   = 4000
	callsPerTurn  = 20
	tracedSession = "00000000-0000-4000-8000-000000000001"

	// The lines of claude's log, each with its number, time and message.
	logLine = `{"parentUuid":"00000000-0000-4000-8000-000000000000","isSidechain":false,"type":%q,"uuid":"00000000-0000-4000-8000-%012d",` +
		`"timestamp":%q,"userType":"external","cwd":"/work","sessionId":"` + tracedSession + `","version":"2.1.358","gitBranch":"main","message":%s}` + "\n"
	logCall = `{"id":"msg_%d","type":"message","role":"assistant","model":"stand-in","content":[{"type":"tool_use","id":"toolu_%[1]d","name":"Bash",` +
		`"input":{"command":"go test ./...","description":"Run the tests"}}],"stop_reason":"tool_use",` +
		`"usage":{"input_tokens":1000,"cache_creation_input_tokens":0,"cache_read_input_tokens":9000,"output_tokens":100,"service_tier":"standard"}}`
	logResult = `{"role":"user","content":[{"tool_use_id":"toolu_%d","type":"tool_result","content":%q,"is_error":false}]}`
	epicEvent = `{"at":%.3f,"agent":"agent","cli":"claude","model":"","session":"` + tracedSession + `","kind":%q,"text":%q,` +
		`"whose":"","tokens":{},"spent":{},"cost":null,"epic":"e","step":%d}` + "\n"
)

func init() { measurements["trace"] = tracing }

// tracing measures the whole command, with the adapter and the epic's events,
// against decoding each line of the CLI's log into a map.
func tracing(l *lab) ([]figure, error) {
	small, _, smallErr := l.tracedEpic(tracedCalls)
	large, log, err := l.tracedEpic(10 * tracedCalls)
	if err := errors.Join(smallErr, err); err != nil {
		return nil, err
	}
	trace := func(epic string, calls int) func() error {
		return func() error {
			var printed lineCounter
			cmd := l.command(filepath.Join(l.bin, "hmz"), "epic", "trace", epic, "-o", "-")
			cmd.Stdout = &printed
			if err := run(cmd); err != nil {
				return err
			}
			if said := fmt.Sprint(cmd.Stderr); said != "" || int(printed) < 2*calls {
				return fmt.Errorf("the trace has %d lines for %d tool calls\n%s", printed, calls, said)
			}
			return nil
		}
	}
	ms, err := medians(5, trace(small, tracedCalls), trace(large, 10*tracedCalls), func() error { return decodeLines(log) })
	if err != nil {
		return nil, err
	}
	return []figure{
		{name: "trace of 40,000 tool calls", unit: "ms", value: ms[1], baseline: ms[2], against: "decoding the log", target: 3},
		{name: "trace of ten times the log", unit: "ms", value: ms[1], baseline: ms[0], against: "4,000 tool calls", target: 11},
	}, nil
}

// tracedEpic writes an ended epic with one long conversation.
func (l *lab) tracedEpic(calls int) (name, logPath string, err error) {
	var log, events bytes.Buffer
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at, output := began, strings.Repeat("ok  \texample.com/project/package\t0.01s\n", 25)
	line := func(kind, message string) {
		at = at.Add(100 * time.Millisecond)
		fmt.Fprintf(&log, logLine, kind, log.Len(), at.Format(time.RFC3339Nano), message)
	}
	for call := range calls {
		tell := func(kind, text string) {
			fmt.Fprintf(&events, epicEvent, float64(at.UnixMilli())/1e3, kind, text, call/callsPerTurn+1)
		}
		if call%callsPerTurn == 0 {
			tell("begins", "go on")
			line("user", `{"role":"user","content":"go on"}`)
		}
		line("assistant", fmt.Sprintf(logCall, call))
		tell("tool", "Bash go test ./...")
		line("user", fmt.Sprintf(logResult, call, output))
		if call%callsPerTurn == callsPerTurn-1 {
			tell("ends", "")
		}
	}
	record := fmt.Sprintf(`{"event":"began","at":%q,"flow":"long","workspace":%q}
{"event":"opened","agent":"agent","backend":"claude","session":%q,"where":"sessions/claude"}
{"event":"ended","at":%q,"how":"done"}
`, began.Format(time.RFC3339), l.path("work"), tracedSession, at.Format(time.RFC3339Nano))
	name = fmt.Sprintf("20260101T000000.000Z-%06x", calls)
	dir := filepath.Join(l.path("home/.hmz/epics"), strings.ReplaceAll(l.path("work"), "/", "-"), name)
	logPath = filepath.Join(dir, "sessions/claude/projects/work", tracedSession+".jsonl")
	return name, logPath, errors.Join(
		os.MkdirAll(filepath.Dir(logPath), 0o700),
		os.WriteFile(logPath, log.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "events.jsonl"), events.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "epic.jsonl"), []byte(record), 0o600),
	)
}

func decodeLines(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		var decoded map[string]any
		if err := json.Unmarshal(lines.Bytes(), &decoded); err != nil {
			return err
		}
	}
	return lines.Err()
}
