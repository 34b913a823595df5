package crash

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/getsentry/sentry-go"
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
	if theirs.Close(); err == nil {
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
