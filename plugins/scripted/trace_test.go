package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/plugintest"
)

func TestTraceOverTheWire(t *testing.T) {
	const turns = 500 // several batches
	dir := t.TempDir()
	var log strings.Builder
	for i := range turns {
		fmt.Fprintf(&log, `{"type":"prompt","text":"%d","time":5000000}`+"\n"+`{"type":"done","tokens":7,"cost":0.5,"time":5000001}`+"\n", i)
	}
	log.WriteString(`{"type":"prom`)
	outside, sessions := filepath.Join(t.TempDir(), "other"), filepath.Join(dir, "sessions")
	for _, err := range []error{
		os.Mkdir(sessions, 0o700), os.WriteFile(filepath.Join(sessions, "long-one.jsonl"), []byte(log.String()), 0o600),
		os.WriteFile(outside, []byte(log.String()), 0o600), os.Symlink(outside, filepath.Join(sessions, "link-out.jsonl")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	adapter, err := client.Launch(t.Context(), plugintest.Build(t, "."), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer adapter.Close()

	var spans []plugin.Span
	keep := func(span plugin.Span) { spans = append(spans, span) }
	for _, c := range [][2]string{{dir, "link-out"}, {dir, "nobody's"}, {filepath.Join(dir, "gone"), "long-one"}} {
		if _, err := adapter.Trace(t.Context(), c[0], c[1], keep); failure.KindOf(err) != failure.NotFound || spans != nil {
			t.Fatalf("%q: %d spans and the error %v; want not found", c, len(spans), err)
		}
	}
	skipped, err := adapter.Trace(t.Context(), dir, "long-one", keep)
	if err != nil || skipped != 1 || len(spans) != 2*turns {
		t.Fatalf("%d spans, %d lines skipped, error %v", len(spans), skipped, err)
	}
	call, turn := spans[len(spans)-2], spans[len(spans)-1]
	if call.Usage.Output != 7 || *call.Usage.Cost != 0.5 || turn.Text != "499" || turn.End.UnixMicro() != 5000001 {
		t.Errorf("the trace ends with %+v and %+v", call, turn)
	}
}
