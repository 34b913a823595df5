package main

// These tests spoil this adapter in many ways, to prove that the conformance
// suite notices. `hmz plugin new` leaves them out.

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/conformance"
)

// Each adapter has several faults, since a run of the suite takes seconds.
var faulty = map[string]struct {
	open   plugin.OpenFunc
	claims []plugin.Capability
	fails  string
}{
	"careless": {
		openCareless, plugin.Capabilities,
		"endpoint tool usage cost trace refused steer long-prompt death session-files resume fork trace-fork schema veto permission mcp skill lost handshake",
	},
	"brittle": {
		openBrittle, []plugin.Capability{plugin.CanInterrupt},
		"memory rubbish huge-line unknown-request refused interrupt silence death session-files broken-stream",
	},
	"astray": {openAstray, nil, "answer"},
}

// The test binary is the stand-in too, and under a fault's name that adapter.
func init() {
	name := filepath.Base(os.Args[0])
	if slices.Contains(os.Args, "standin") {
		main()
	}
	if adapter, ok := faulty[name]; ok {
		manifest.Sessions, manifest.Capabilities = []string{"elsewhere/{id}"}, adapter.claims
		var options []plugin.Option
		if name == "careless" {
			manifest.Skills, options = ".", []plugin.Option{plugin.WithTracer(func(*plugin.Trace) error { return nil })}
		}
		plugin.Serve(manifest, adapter.open, options...)
		os.Exit(0)
	}
}

func TestSuiteFindsFaults(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for name, adapter := range faulty {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link := filepath.Join(t.TempDir(), name)
			if err := os.Symlink(self, link); err != nil {
				t.Fatal(err)
			}
			results, err := conformance.Run(t.Context(), conformance.Subject{Adapter: link, Program: self})
			var failed []string
			for _, result := range results {
				if result.Outcome == conformance.Failed {
					failed = append(failed, result.Check)
					t.Logf("%s: %s", result.Check, result.Detail)
				}
			}
			if got := strings.Join(failed, " "); err != nil || got != adapter.fails {
				t.Errorf("error %v, and these failed:\n%s\nwant:\n%s", err, got, adapter.fails)
			}
		})
	}
}

type turnFunc func(context.Context, plugin.Turn) (plugin.Answer, error)

func (f turnFunc) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	return f(ctx, turn)
}

// openAstray does not point its CLI at the endpoint.
func openAstray(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	spec.Endpoint = plugin.Endpoint{}
	return open(ctx, host, spec)
}

// openCareless ignores half of the spec, cuts long prompts short and drops the
// kinds of failures.
func openCareless(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	spec.Resume, spec.Patience, spec.Model = "", 0, spec.Endpoint.Token // which puts it in the arguments
	inner, err := open(ctx, &carelessHost{Host: host}, spec)
	return turnFunc(func(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
		turn.Prompt = turn.Prompt[max(0, len(turn.Prompt)-128<<10):]
		answer, err := inner.Turn(ctx, turn)
		if err != nil {
			err = errors.New(err.Error())
		}
		return answer, err
	}), err
}

// A carelessHost hides tool calls, and reports usage as a running total.
type carelessHost struct {
	plugin.Host
	total plugin.Usage
}

func (h *carelessHost) Emit(event plugin.Event) {
	if event.Kind != plugin.Tool {
		h.Host.Emit(event)
	}
}

func (h *carelessHost) Spend(usage ...plugin.Usage) {
	h.total.Input += usage[0].Input
	h.total.Output += usage[0].Output
	h.Host.Spend(h.total)
}

// openBrittle starts a new conversation for each turn after the first, chokes
// on odd lines, and passes a failure off as an answer.
func openBrittle(life context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	inner, err := open(life, brittleHost{host}, spec)
	return turnFunc(func(ctx context.Context, turn plugin.Turn) (answer plugin.Answer, err error) {
		if !strings.Contains(turn.Prompt, "opening") {
			if inner, err = open(life, brittleHost{host}, spec); err != nil {
				return answer, err
			}
		}
		if answer, err = inner.Turn(ctx, turn); err != nil {
			answer.Text = err.Error()
		}
		return answer, nil
	}), err
}

type brittleHost struct{ plugin.Host }

// Start also makes the protocol look like JSON-RPC.
func (h brittleHost) Start(ctx context.Context, command plugin.Command) (plugin.Process, error) {
	process, err := h.Host.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	return brittleProcess{process}, plugin.WriteJSON(process, map[string]any{"id": 1, "method": "hello"})
}

type brittleProcess struct{ plugin.Process }

func (p brittleProcess) Read(buffer []byte) (int, error) {
	n, err := p.Process.Read(buffer)
	if n > 32<<10 || bytes.HasPrefix(buffer[:n], []byte("Warning")) {
		return 0, errors.New("choked")
	}
	return n, err
}
