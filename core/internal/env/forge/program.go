package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

// callTimeout bounds one call, with all its pages and its waits for a rate limit.
const callTimeout = 30 * time.Minute

// A program is a [Client] that has hmz-forge do each call.
type program struct {
	path   string
	env    []string
	server Server
	// turn lets one call run at a time, as GitHub asks of its clients. It guards limit too.
	turn chan struct{}
	// limit is the last rate limit that was too long to wait for. The server is left alone until it lifts.
	limit *failure.Error
}

// findProgram looks beside hmz first, since the one there is of the same release.
func findProgram(tools userTools) (string, error) {
	folders := tools.folders
	if self, err := os.Executable(); err == nil {
		folders = slices.Concat([]string{filepath.Dir(fence.Resolved(self))}, folders)
	}
	if path := findIn(folders, ProgramName); path != "" {
		return path, nil
	}
	return "", failure.New(failure.Missing, "%s is neither beside hmz nor on PATH; it comes with hmz, so run `hmz update` or install hmz again", ProgramName)
}

func newProgram(path string, server Server, tools userTools) *program {
	env := []string{"SSL_CERT_DIR=" + tools.getenv("SSL_CERT_DIR")}
	if zone, set := tools.shell["TZ"]; set {
		env = append(env, "TZ="+zone)
	}
	return &program{path: path, env: env, server: server, turn: make(chan struct{}, 1)}
}

func callProgram[T any](ctx context.Context, p *program, r request) (none T, _ error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	if p.limit != nil && time.Now().Before(p.limit.ResetAt) {
		return none, p.limit
	}
	printed, err := p.run(ctx, r)
	if err != nil {
		return none, err
	}
	var answer response[T]
	if json.Unmarshal(printed, &answer) != nil {
		return none, failure.New(failure.Failed, "%s gave an answer that hmz cannot read; install hmz again", p.path)
	}
	if answer.Error == nil {
		return answer.Result, nil
	}
	if answer.Error.Kind == failure.Throttled {
		p.limit = answer.Error
	}
	return none, answer.Error
}

func (p *program) run(ctx context.Context, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, failure.New(failure.Dropped, "%s did not finish answering in %s; try again later", p.server.URL, callTimeout))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, p.path, AskArgument)
	cmd.Dir, cmd.Env = "/", p.env
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // hmz decides what Ctrl-C ends
	cmd.WaitDelay = time.Second
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, failure.New(failure.Missing, "cannot start %s: %v; install hmz again", ProgramName, err)
	}
	r.Version, r.Server = wireVersion, p.server
	_ = json.NewEncoder(stdin).Encode(r) // if the program has died, Wait says so
	err = cmd.Wait()
	switch {
	case err == nil:
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	said, _, _ := strings.Cut(strings.ReplaceAll(stderr.String(), p.server.Token, "****"), "\n")
	return nil, failure.New(failure.Failed, "%s failed (%v) and said %.200q; try again, or install hmz again", p.path, err, said)
}

func (p *program) About(ctx context.Context) (About, error) {
	return callProgram[About](ctx, p, request{Method: "about"})
}

func (p *program) Issues(ctx context.Context, label string) ([]Issue, error) {
	return callProgram[[]Issue](ctx, p, request{Method: "issues", Text: label})
}

func (p *program) Issue(ctx context.Context, number int) (Issue, error) {
	return callProgram[Issue](ctx, p, request{Method: "issue", Number: number})
}

func (p *program) Comments(ctx context.Context, number int) ([]Comment, error) {
	return callProgram[[]Comment](ctx, p, request{Method: "comments", Number: number})
}

func (p *program) AddComment(ctx context.Context, number int, text string) (Comment, error) {
	return callProgram[Comment](ctx, p, request{Method: "add_comment", Number: number, Text: text})
}

func (p *program) FindPull(ctx context.Context, branch string) (*Pull, error) {
	return callProgram[*Pull](ctx, p, request{Method: "find_pull", Text: branch})
}

func (p *program) OpenPull(ctx context.Context, proposal Proposal) (Pull, error) {
	return callProgram[Pull](ctx, p, request{Method: "open_pull", Proposal: proposal})
}

func (p *program) EditPull(ctx context.Context, number int, title, body string) (Pull, error) {
	return callProgram[Pull](ctx, p, request{Method: "edit_pull", Number: number, Proposal: Proposal{Title: title, Body: body}})
}

func (p *program) Pull(ctx context.Context, number int) (Pull, error) {
	return callProgram[Pull](ctx, p, request{Method: "pull", Number: number})
}

func (p *program) Log(ctx context.Context, check Check) (string, error) {
	return callProgram[string](ctx, p, request{Method: "log", Check: check})
}
