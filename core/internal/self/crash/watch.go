package crash

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"hmz.local/sdk/plugin/failure"
)

// textLimit fits in a pipe's buffer on every system, so writing it never blocks.
const textLimit = 16 << 10

var (
	// ownProcess is set by [Watch], which only hmz's own main calls. A program that embeds hmz reports nothing.
	ownProcess atomic.Bool
	// watching is set once a reporter waits for this process to crash.
	watching atomic.Bool
	// reported holds the faults that were sent, so that each is sent once.
	reported sync.Map
)

// Watch has a crash of any goroutine reported, if reports are on.
func Watch() {
	ownProcess.Store(true)
	if !Current().On() || watching.Swap(true) {
		return
	}
	withReporter(func(pipe *os.File) {
		_ = debug.SetCrashOutput(pipe, debug.CrashOptions{}) // it keeps a copy of the pipe
	})
}

// Notice reports a panic that a caller will recover from, and lets it go on. Defer it.
func Notice() {
	value := recover()
	if value == nil {
		return
	}
	if value != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
		stack := string(debug.Stack())
		var message string
		if err, isError := value.(error); isError {
			message = fmt.Sprintf("%.80q", err.Error())[1:] // on one line
		}
		text := "panic: " + message + "\n\n" + stack
		tell(fmt.Sprint(parsePanic(text).frames), text)
	}
	panic(value)
}

// RunEnded reports a run that a fault of hmz or an adapter has ended. It never waits for the server.
func RunEnded(kind failure.Kind, adapters []Adapter) {
	if f := (fault{Kind: kind, Adapters: adapters}); f.worthSending() {
		text, _ := json.Marshal(f) // strings always encode
		tell(string(kind), string(text))
	}
}

func tell(key, text string) {
	if !ownProcess.Load() || !Current().On() {
		return
	}
	if _, before := reported.LoadOrStore(key, true); !before {
		withReporter(func(pipe *os.File) { _, _ = pipe.WriteString(text[:min(len(text), textLimit)]) })
	}
}
