package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"hmz.local/sdk/plugin"
)

// A replay is a process whose output is already written.
type replay struct{ io.Reader }

func (replay) Write(p []byte) (int, error) { return len(p), nil }
func (replay) CloseInput() error           { return nil }
func (replay) Stop()                       {}
func (replay) Wait() plugin.Exit           { return plugin.Exit{} }

// readTurn runs one turn over output.
func readTurn(tb testing.TB, output io.Reader) (*turn, *tally) {
	t, host := newTurn("P"), &tally{}
	<-watch(tb.Context(), host, replay{output}, plugin.Spec{}, nil, t).exited
	return t, host
}

// A tally is a host that keeps little, and has nobody to ask.
type tally struct {
	plugin.Host
	events int
	spends [][]plugin.Usage
}

func (h *tally) Identify(string)                                    {}
func (h *tally) Emit(plugin.Event)                                  { h.events++ }
func (*tally) Quota(plugin.Quota)                                   {}
func (h *tally) Spend(usage ...plugin.Usage)                        { h.spends = append(h.spends, usage) }
func (*tally) Ask(context.Context, plugin.Question) (string, error) { return "", nil }

const (
	textLine    = `{"type":"assistant","message":{"id":"msg_1","model":"m","content":[{"type":"text","text":"Working on it."}],"usage":{"input_tokens":7,"output_tokens":1}},"parent_tool_use_id":null,"session_id":"S"}` + "\n"
	requestText = `{"type":"stream_event","event":{"type":"message_start","message":{"model":"m","usage":{"input_tokens":7,"cache_read_input_tokens":3,"output_tokens":1}}}}
` + textLine + `{"type":"stream_event","event":{"type":"message_delta","usage":{"input_tokens":7,"output_tokens":100}}}` + "\n"
	resultLine = `{"type":"result","result":"done","user_message_uuids":["P"],"total_cost_usd":9,"model_usage_since_last_result":{"m":{"inputTokens":14,"outputTokens":200,"cacheReadInputTokens":6,"costUSD":0.5}}}` + "\n"
)

func TestSpendIsLiveAndCountsOnce(t *testing.T) {
	_, host := readTurn(t, strings.NewReader(requestText+requestText+resultLine))
	want := [][]plugin.Usage{
		{{Model: "m", Input: 7, Output: 1, CacheRead: 3, Prompt: 10}},
		{{Model: "m", Input: 7, Output: 100, CacheRead: 3, Prompt: 10}},
		{{Model: "m", Input: 14, Output: 101, CacheRead: 6, Prompt: 10}},
		{{Model: "m", Input: 14, Output: 200, CacheRead: 6, Prompt: 10}},
		{{Model: "m", Input: 14, Output: 200, CacheRead: 6, Prompt: 10, Cost: new(0.5)}},
	}
	if !reflect.DeepEqual(host.spends, want) {
		t.Errorf("spends %+v, want %+v", host.spends, want)
	}
}

func TestReadErrorIsAFailure(t *testing.T) {
	broken := errors.New("the wire broke")
	got, _ := readTurn(t, io.MultiReader(strings.NewReader(textLine), iotest.ErrReader(broken)))
	if !errors.Is(got.err, broken) || got.answer.Text != "" {
		t.Errorf("answer %q, error %v; want only %v", got.answer.Text, got.err, broken)
	}
}

func FuzzAnyOutputEndsTheTurn(f *testing.F) {
	f.Add(requestText + resultLine + resultLine)
	f.Add(`{"type":"command_lifecycle","command_uuid":"P","state":"cancelled"}` + "\n" + resultLine)
	f.Add(`{"type":"control_request","request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion","input":null}}`)
	f.Add(`{"type":"stream_event"}` + "\n" + `{"type":"system","subtype":"task_started","task_type":"local_agent"}`)
	f.Fuzz(func(t *testing.T, output string) {
		got, _ := readTurn(t, strings.NewReader(output))
		select {
		case <-got.done:
		default:
			t.Error("the process ended and its turn did not")
		}
	})
}

// BenchmarkDecode compares the adapter with a loop that only unmarshals.
func BenchmarkDecode(b *testing.B) {
	const events = 200_000
	output := slices.Concat(bytes.Repeat([]byte(textLine), events), []byte(resultLine))
	b.Run("adapter", func(b *testing.B) {
		for b.Loop() {
			if got, host := readTurn(b, bytes.NewReader(output)); got.err != nil || host.events != events {
				b.Fatalf("%d events, error %v", host.events, got.err)
			}
		}
	})
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			for data := range bytes.Lines(output) {
				var l struct{ Type string }
				if err := json.Unmarshal(data, &l); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
