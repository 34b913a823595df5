package crash

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/getsentry/sentry-go"

	"hmz.local/sdk/plugin/failure"
)

const (
	sendTimeout = 10 * time.Second
	inputLimit  = 1 << 20
)

// A reporter is this program again, in a session of its own. It reads one fault
// from a pipe and sends it. So it outlives a crash, and nothing waits for a server.
var invocation = []string{"hmz", "internal", "report"}

// The reporter starts in init, so that a program which embeds hmz need not call it from main.
func init() {
	if len(os.Args) > 0 && slices.Equal(os.Args[1:], invocation[1:]) {
		serve(os.Stdin)
		os.Exit(0)
	}
}

// withReporter starts a reporter and calls use with the pipe to it. If it cannot start, nothing is reported.
func withReporter(use func(pipe *os.File)) {
	self := "/proc/self/exe" // this path works even after an update has replaced the file
	if runtime.GOOS != "linux" {
		self, _ = os.Executable() // without it, Start fails
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return
	}
	defer ours.Close()
	cmd := &exec.Cmd{Path: self, Args: invocation, Env: reporterEnv(), Dir: "/", Stdin: theirs, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	err = cmd.Start()
	theirs.Close()
	if err == nil {
		go cmd.Wait() //nolint:errcheck // only so that it leaves no zombie
		use(ours)
	}
}

// reporterEnv is enough to read the consent and reach the server.
func reporterEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return !slices.Contains([]string{"HOME", "HUMANIZE_SENTRY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}, name)
	})
	if home := os.Getenv("HUMANIZE_HOME"); home != "" {
		home, _ = filepath.Abs(home) // it fails only where hmz could not read its settings either
		env = append(env, "HUMANIZE_HOME="+home)
	}
	return env
}

func serve(input io.Reader) {
	text, _ := io.ReadAll(io.LimitReader(input, inputLimit)) // after an error, report what was read
	_, _ = io.Copy(io.Discard, input)                        // drain the rest, or the dying process would block
	var f fault
	if json.Unmarshal(text, &f) != nil {
		f = parsePanic(string(text))
	}
	if !f.worthSending() {
		return
	}
	// The answer may have changed in the days since this process began.
	if status := Current(); status.On() {
		send(status.dsn, f.report())
	}
}

func send(dsn string, event *sentry.Event) {
	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	transport := sentry.NewHTTPSyncTransport()
	transport.Configure(sentry.ClientOptions{Dsn: dsn, HTTPClient: &http.Client{
		// The user agreed to one server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	transport.SendEventWithContext(ctx, event)
}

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
