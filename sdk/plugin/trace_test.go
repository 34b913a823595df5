package plugin_test

import (
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
)

const (
	tracedID  = "conversation"
	tracedLog = tracedID + ".jsonl"
)

type deed struct {
	T            int64
	Do, ID, Text string
	Tokens       int64
}

func (d deed) At() time.Time { return time.UnixMilli(d.T * 1000) }

func traceDeeds(trace *plugin.Trace) error {
	name, err := trace.Find("{id}.jsonl")
	if err != nil {
		return err
	}
	return plugin.Follow(trace, plugin.Log{Name: name, ForkMark: `{"do":"fork"`}, func(track *plugin.Track, d *deed) bool {
		switch d.Do {
		case "turn":
			track.BeginTurn()
			track.Hear(d.Text)
		case "say":
			track.Say(d.Text)
		case "respond":
			track.Respond(d.ID, plugin.Usage{Model: "m", Output: d.Tokens})
		case "call":
			track.Call(d.ID, d.ID, d.Text)
		case "result":
			track.Result(d.ID, false)
		default:
			return false
		}
		return true
	})
}

func logOf(lines ...string) fstest.MapFS {
	return fstest.MapFS{tracedLog: {Data: []byte(strings.Join(lines, "\n"))}}
}

var crossed = logOf(
	`{"t":1,"do":"turn","text":"go"}`,
	`{"t":2,"do":"respond","id":"r","tokens":1}`, `{"t":2,"do":"call","id":"slow","text":"echo"}`,
	`{"t":2,"do":"call","id":"lost"}`, `{"t":2,"do":"call","id":"quick"}`, `{"t":3,"do":"result","id":"quick"}`,
	`{"t":4,"do":"respond","id":"r","tokens":9}`, `{"t":5,"do":"result","id":"slow"}`, `{"t":6,"do":"result","id":"nobody's"}`,
)

func TestFollow(t *testing.T) {
	long := strings.Repeat("語", plugin.MaxSpanText)
	for name, c := range map[string]struct {
		home    fs.FS
		outline string
		skipped int
	}{
		"crossed calls and repeated usage": {crossed, `
0-4000 turn turn go
0-3000 llm m 0+0>9
1000-4000 tool slow echo
1000-4000 tool lost FAILED
1000-2000 tool quick`, 0},
		"cut, unknown and timeless lines": {logOf(
			`{"do":"say","text":"when?"}`, `{"t":1,"do":"sa`, `{"t":1,"do":"dance"}`, `[]`, "\xff",
			`{"t":2,"do":"say","text":"kept","tokens":"of another shape"}`, `{"t":3,"do":"say","text":"cu`,
		), "0-0 message assistant kept", 6},
		"a fork of a fork": {logOf(
			`{"t":1,"do":"say","text":"old"}`, `{"do":"fork"}`, `cut`, `{"do":"fork"}`, `{"t":1,"do":"say","text":"new"}`,
		), "0-0 message assistant new", 0},
		"a clock set back": {logOf(`{"t":9,"do":"call","id":"a"}`, `{"t":1,"do":"result","id":"a"}`), "0-0 tool a", 0},
		"a long text":      {logOf(`{"t":1,"do":"say","text":"` + long + `"}`), "0-0 message assistant " + long[:4095], 0},
		"a line past the limit": {
			afterHugeLine{logOf(`"}`, `{"t":1,"do":"say","text":"after"}`)}, "0-0 message assistant after", 1,
		},
	} {
		t.Run(name, func(t *testing.T) { plugintest.WantTrace(t, traceDeeds, c.home, tracedID, c.outline, c.skipped) })
	}
}

func TestCallsComeInTheOrderMade(t *testing.T) {
	var tools string
	_, err := plugin.Tracer(traceDeeds).Run(crossed, tracedID, func(span plugin.Span) {
		if span.Kind == plugin.SpanTool {
			tools += span.Name + " "
		}
	})
	if err != nil || tools != "slow lost quick " {
		t.Errorf("got %q and the error %v", tools, err)
	}
}

func TestTraceReadsOnlyItsOwnFiles(t *testing.T) {
	for _, id := range []string{"somebody-else", "conversat*"} {
		if _, err := plugin.Tracer(traceDeeds).Run(crossed, id, nil); failure.KindOf(err) != failure.NotFound {
			t.Errorf("%s: error %v; want not found", id, err)
		}
	}
	pipe := fstest.MapFS{tracedLog: {Mode: fs.ModeNamedPipe}}
	if _, err := plugin.Tracer(traceDeeds).Run(pipe, tracedID, nil); err == nil {
		t.Error("a pipe was read")
	}
}

func FuzzFollow(f *testing.F) { plugintest.FuzzTracer(f, traceDeeds, crossed, tracedID, tracedLog) }

// afterHugeLine puts more than MaxLine bytes before each file.
type afterHugeLine struct{ fstest.MapFS }

type prefixedFile struct {
	fs.File
	whole io.Reader
}

func (f prefixedFile) Read(p []byte) (int, error) { return f.whole.Read(p) }

func (h afterHugeLine) Open(name string) (fs.File, error) {
	file, err := h.MapFS.Open(name)
	mebibyte := strings.Repeat("x", 1<<20)
	var parts []io.Reader
	for range plugin.MaxLine>>20 + 1 {
		parts = append(parts, strings.NewReader(mebibyte))
	}
	return prefixedFile{file, io.MultiReader(append(parts, file)...)}, err
}
