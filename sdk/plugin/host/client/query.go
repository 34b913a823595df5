package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"hmz.local/sdk/plugin"
)

// MaxManifest is the most that `describe` may print.
const MaxManifest = 1 << 20

// A ProtocolError reports an adapter that speaks another version of the protocol.
type ProtocolError struct{ Speaks int }

func (e *ProtocolError) Error() string {
	older := "the adapter"
	if e.Speaks > plugin.Protocol {
		older = "hmz"
	}
	return fmt.Sprintf("it speaks adapter protocol %d and this hmz speaks %d; update %s", e.Speaks, plugin.Protocol, older)
}

// Describe returns what the adapter at path prints for `describe`.
func Describe(ctx context.Context, path string) ([]byte, error) {
	printed, err := Ask(ctx, path, "describe")
	if err != nil {
		return nil, fmt.Errorf("`describe` %w", err)
	}
	return printed, nil
}

// Ask is [Query] with only those of the user's variables that an adapter gets.
func Ask(ctx context.Context, path string, args ...string) ([]byte, error) {
	return Query(ctx, scrubbedEnv(), path, args...)
}

// ParseManifest reads and checks what [Describe] returned.
func ParseManifest(printed []byte) (plugin.Manifest, error) {
	var manifest plugin.Manifest
	err := json.Unmarshal(printed, &manifest)
	switch {
	case manifest.Protocol != 0 && manifest.Protocol != plugin.Protocol:
		err = &ProtocolError{Speaks: manifest.Protocol}
	case err != nil:
		err = fmt.Errorf("`describe` printed no manifest: %w", err)
	case manifest.Protocol == 0:
		err = errors.New("`describe` printed a manifest with no protocol")
	default:
		err = manifest.Validate()
	}
	return manifest, err
}

// Query runs a program that should print a little and exit, and returns its
// standard output. The error completes a sentence about the program.
func Query(ctx context.Context, env []string, path string, args ...string) ([]byte, error) {
	return query(ctx, env, "", MaxManifest, path, args)
}

func query(ctx context.Context, env []string, input string, limit int, path string, args []string) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout := &head{limit: limit, overflow: func() {
		cancel(fmt.Errorf("printed more than %d MiB; update it, or tell its author", limit>>20))
	}}
	stderr := &head{limit: 1 << 10}

	command := exec.CommandContext(ctx, path, args...)
	command.Env = env
	command.Dir = "/"
	command.Stdout, command.Stderr = stdout, stderr
	if input != "" {
		command.Stdin = strings.NewReader(input)
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second // a child may keep the pipe open, but a busy machine needs time to read it

	switch err := command.Run(); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, errors.New("did not answer in time")
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("failed (%w)%s", err, stderr.quote())
	}
	return stdout.bytes(), nil
}

// scrubbedEnv returns all of the host's environment that an adapter gets. None of these variables holds a key.
func scrubbedEnv() []string {
	env := []string{}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "LANG", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Keys asks the adapter at path what its CLI would do with the user's keys.
func Keys(ctx context.Context, path string, survey plugin.Survey) (use plugin.KeyUse, err error) {
	input, err := json.Marshal(survey)
	if err != nil {
		return use, err
	}
	printed, err := query(ctx, scrubbedEnv(), string(input), MaxManifest, path, []string{plugin.KeysCommand})
	if err == nil {
		err = json.Unmarshal(printed, &use)
	}
	if err != nil {
		return use, fmt.Errorf("`%s`: %w", plugin.KeysCommand, err)
	}
	return use, nil
}

// maxCatalog is the most that a CLI may print about its models.
const maxCatalog = 8 << 20

// Models asks the CLI at path, with env as its whole environment, for the names
// of its models. It spends nothing. A CLI with no catalog gives [errors.ErrUnsupported].
func Models(ctx context.Context, catalog plugin.Catalog, env []string, path string) ([]string, error) {
	if len(catalog.Args) == 0 {
		return nil, fmt.Errorf("%s cannot list its models: %w", path, errors.ErrUnsupported)
	}
	printed, err := query(ctx, env, catalog.Input, maxCatalog, path, catalog.Args)
	if err != nil {
		return nil, fmt.Errorf("asked for its models, %s %w", path, err)
	}
	var names []string
	if catalog.Pattern != "" {
		pattern, err := regexp.Compile(catalog.Pattern)
		if err != nil {
			return nil, err
		}
		for _, match := range pattern.FindAllSubmatch(printed, -1) {
			names = append(names, string(match[len(match)-1]))
		}
	}
	for decoder := json.NewDecoder(bytes.NewReader(printed)); catalog.Pattern == "" && decoder.More(); {
		var value any
		if err := decoder.Decode(&value); err != nil {
			return nil, fmt.Errorf("asked for its models, %s printed no JSON: %w", path, err)
		}
		names = append(names, namesAt(value, strings.Split(catalog.Path, "."))...)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s lists no models; it may need a sign-in first", path)
	}
	return names, nil
}

func namesAt(value any, path []string) (names []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			names = append(names, namesAt(item, path)...)
		}
	case map[string]any:
		if len(path) == 0 {
			return slices.Sorted(maps.Keys(value))
		}
		return namesAt(value[path[0]], path[1:])
	case string:
		if len(path) == 0 && value != "" {
			return []string{value}
		}
	}
	return names
}

// A head keeps the first bytes written to it. It is safe for concurrent use.
type head struct {
	limit    int
	overflow func() // may be nil

	mu   sync.Mutex
	kept []byte
}

func (h *head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	room := h.limit - len(h.kept)
	h.kept = append(h.kept, data[:min(len(data), room)]...)
	if len(data) > room && h.overflow != nil {
		h.overflow()
	}
	return len(data), nil
}

func (h *head) bytes() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return bytes.Clone(h.kept)
}

// quote returns what was kept as the end of a message, or "".
func (h *head) quote() string {
	if said := strings.TrimSpace(string(h.bytes())); said != "" {
		return ": " + said
	}
	return ""
}
