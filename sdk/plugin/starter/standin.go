package main

// This file is a very small coding agent: a Chat Completions client with a shell
// tool. It stands where your CLI will, and is no part of an adapter.

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"hmz.local/sdk/plugin"
)

const shellTool = `[{"type": "function", "function": {"name": "bash", "parameters":
	{"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}}}]`

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	CallID  string `json:"tool_call_id,omitempty"`
	Calls   []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
}

type agent struct {
	model   string
	history []chatMessage
}

func standin(args []string) (status int) {
	flags := flag.NewFlagSet("standin", flag.ExitOnError)
	model := flags.String("model", "", "the model to ask for")
	resume := flags.String("resume", "", "the `id` of the conversation to go on with")
	version := flags.Bool("version", false, "print the version")
	_ = flags.Parse(args) // exits on an error
	if *version {
		fmt.Println(manifest.Version)
		return 0
	}
	a, id := &agent{model: *model}, cmp.Or(*resume, rand.Text())
	file := filepath.Join(os.Getenv("HOME"), ".hmz-standin", id+".json")
	if saved, _ := os.ReadFile(file); json.Unmarshal(saved, &a.history) != nil && *resume != "" {
		tell(record{Type: "lost", Text: "no conversation has the id " + id})
		return 1
	}
	tell(record{Type: "ready", Text: id})

	turns, interrupt := make(chan func() record), func() {}
	go func() {
		defer close(turns)
		for input := json.NewDecoder(os.Stdin); ; {
			var r record
			if input.Decode(&r) != nil {
				return
			}
			interrupt()
			if r.Type == "prompt" {
				ctx, cancel := context.WithCancel(context.Background())
				interrupt = cancel
				turns <- func() record { return a.work(ctx, r.Text) }
			}
		}
	}()
	for turn := range turns {
		end := turn()
		saved, _ := json.Marshal(a.history)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, saved, 0o600)); err != nil {
			end = record{Type: "error", Text: err.Error()}
		}
		tell(end)
	}
	return 0
}

func tell(r record) { _ = plugin.WriteJSON(os.Stdout, r) }

// work returns the record that ends the turn.
func (a *agent) work(ctx context.Context, prompt string) record {
	a.history = append(a.history, chatMessage{Role: "user", Content: prompt})
	if os.Getenv("STANDIN_URL") == "" {
		return record{Type: "error", Status: http.StatusUnauthorized, Text: "the stand-in has no model: set STANDIN_URL and STANDIN_KEY"}
	}
	for {
		reply, status, err := a.ask(ctx)
		if err != nil {
			return record{Type: "error", Status: status, Text: err.Error()}
		}
		a.history = append(a.history, reply)
		if reply.Content != "" {
			tell(record{Type: "text", Text: reply.Content})
		}
		if len(reply.Calls) == 0 {
			return record{Type: "done", Text: reply.Content}
		}
		for _, call := range reply.Calls {
			tell(record{Type: "tool", Text: call.Function.Name + " " + call.Function.Arguments})
			a.history = append(a.history, chatMessage{Role: "tool", CallID: call.ID, Content: shell(ctx, call.Function.Arguments)})
		}
	}
}

func (a *agent) ask(ctx context.Context) (reply chatMessage, status int, err error) {
	body, _ := json.Marshal(map[string]any{"model": a.model, "messages": a.history, "tools": json.RawMessage(shellTool)})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("STANDIN_URL")+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return reply, 0, err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("STANDIN_KEY"))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, 0, err
	}
	defer response.Body.Close()
	var answer struct {
		Choices []struct{ Message chatMessage }
		Usage   struct {
			Input  int64 `json:"prompt_tokens"`
			Output int64 `json:"completion_tokens"`
		}
	}
	body, _ = io.ReadAll(response.Body)
	if json.Unmarshal(body, &answer) != nil || len(answer.Choices) == 0 {
		return reply, response.StatusCode, fmt.Errorf("%s: %s", response.Status, body)
	}
	tell(record{Type: "usage", Input: answer.Usage.Input, Output: answer.Usage.Output})
	return answer.Choices[0].Message, response.StatusCode, nil
}

func shell(ctx context.Context, arguments string) string {
	var call struct{ Command string }
	if err := json.Unmarshal([]byte(arguments), &call); err != nil {
		return err.Error()
	}
	sh := exec.CommandContext(ctx, "/bin/sh", "-c", call.Command)
	sh.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	sh.WaitDelay = time.Second
	sh.Cancel = func() error { return syscall.Kill(-sh.Process.Pid, syscall.SIGKILL) }
	output, err := sh.CombinedOutput()
	if err != nil {
		return string(output) + err.Error()
	}
	return string(output)
}
