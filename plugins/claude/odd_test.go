package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
)

// TestOddClaude uses shell scripts for what the real claude cannot be made to do.
func TestOddClaude(t *testing.T) {
	program, err := filepath.Abs("testdata/claude")
	if err != nil {
		t.Fatal(err)
	}
	play(t, program, map[string]func(*stage){
		"noise and a 70 MB line":   noiseAndHugeLine,
		"a line past the limit":    linePastLimit,
		"death in mid-turn":        deathInMidTurn,
		"failure called a success": failureCalledSuccess,
		"a silent start":           silentStart,
		"unknown request":          unknownRequest,
		"turns nobody asked for":   unaskedTurns,
		"refused schema":           refusedSchema,
		"withdrawn question":       withdrawnQuestion,
	})
}

// fake opens a session on testdata/claude, which runs script.
func (s *stage) fake(script string) *plugintest.Session {
	s.must(os.WriteFile(filepath.Join(s.Spec.Workdir, "script"), []byte(script), 0o600))
	return s.open()
}

func noiseAndHugeLine(s *stage) {
	got := s.turn(s.fake(`
		prompt
		echo 'Warning: not JSON'; echo '[1]'; echo '{"type":"result","result":"torn'
		echo '{"type":"novel","message":"a string","error":{},"usage":[]}'
		printf '{"type":"user","message":{"content":[{"type":"tool_result","content":"'; bytes 70000000; echo '"}]}}'
		echo '{"type":"result","state":{},"result":"whole"}'
	`), "hello")
	s.wantAnswer(got, "whole")
}

func linePastLimit(s *stage) {
	got := s.turn(s.fake(`prompt; say early; bytes 270000000; echo; result late`), "hello")
	if got.Err == nil || got.Answer.Text != "" {
		s.Errorf("answer %q, error %v; want only an error", got.Answer.Text, got.Err)
	}
}

func deathInMidTurn(s *stage) {
	session := s.fake(`
		prompt
		echo '{"type":"stream_event","event":{"type":"message_start","message":{"model":"m","usage":{"input_tokens":7,"output_tokens":1}}}}'
		say half
		echo '{"type":"stream_event","event":{"type":"message_delta","usage":{"input_tokens":7,"output_tokens":100}}}'
		echo 'last words' >&2; kill -9 $$
	`)
	got := s.turn(session, "hello")
	s.wantFailure(got, failure.Killed, "last words")
	if want := []plugin.Usage{{Model: "m", Input: 7, Output: 100, Prompt: 7}}; !slices.Equal(got.Usage, want) || session.ID() != "S" {
		s.Errorf("usage %+v in conversation %q, want %+v in S", got.Usage, session.ID(), want)
	}
}

func failureCalledSuccess(s *stage) {
	got := s.turn(s.fake(`
		prompt; echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":403,"result":"Not here"}'; exit 0
	`), "hello")
	s.wantFailure(got, failure.Refused, "Not here")
}

func silentStart(s *stage) {
	s.Spec.Patience = 50 * time.Millisecond
	s.wantFailure(s.turn(s.fake(""), "hello"), failure.Timeout, "its first prompt")
}

func unknownRequest(s *stage) {
	got := s.turn(s.fake(`
		prompt; echo '{"type":"control_request","request_id":"Q","request":{"subtype":"novel"}}'
		read -r reply
		case $reply in *'"subtype":"error","request_id":"Q"'*) result 'went on';; *) result 'wrong reply';; esac
	`), "hello")
	s.wantAnswer(got, "went on")
}

func unaskedTurns(s *stage) {
	got := s.turn(s.fake(`
		prompt
		echo '{"type":"result","result":"OLD","origin":{"kind":"task-notification"},"usage":{"output_tokens":5}}'
		echo '{"type":"result","result":"OLD","user_message_uuids":["another"],"usage":{"output_tokens":5}}'
		result NEW
	`), "hello")
	s.wantAnswer(got, "NEW")
	if len(got.Usage) != 1 || got.Usage[0].Output != 10 {
		s.Errorf("usage %+v; want the 10 tokens that were paid for", got.Usage)
	}
}

func refusedSchema(s *stage) {
	session := s.fake(`
		read -r initialize
		echo '{"type":"control_response","response":{"subtype":"error","request_id":"initialize","error":"too odd"}}'
	`)
	got := session.Turn(s.ctx, plugin.Turn{Prompt: "hello", Schema: json.RawMessage(`{"type":"object"}`)})
	s.wantFailure(got, failure.Unsupported, "too odd")
}

func withdrawnQuestion(s *stage) {
	over := make(chan struct{})
	defer close(over)
	s.Answer = func(plugin.Question) string { <-over; return "too late" }
	got := s.turn(s.fake(`
		prompt
		echo '{"type":"control_request","request_id":"Q","request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion","input":{"questions":[{"question":"Well?"}]}}}'
		echo '{"type":"control_cancel_request","request_id":"Q"}'
		result 'did without'
	`), "hello")
	s.wantAnswer(got, "did without")
}
