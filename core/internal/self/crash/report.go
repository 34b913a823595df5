package crash

import (
	"crypto/rand"
	"encoding/hex"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/getsentry/sentry-go"

	"hmz.local/core/internal/config/version"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// ownKinds are the ways for a run to end that point at hmz or an adapter, and
// not at a flow, an agent or an account.
var ownKinds = []failure.Kind{failure.Adapter, failure.Lost, failure.Sandboxed, failure.Storage}

// A fault is all that a report can say about what happened.
type fault struct {
	Kind     failure.Kind // of a failed run
	Adapters []Adapter

	class  string // of a panic
	frames []sentry.Frame
}

// An Adapter is one that a run used, as its manifest has it.
type Adapter struct{ Name, Version string }

// report builds the whole event. No sentry.Client sees it, since one adds the host's name.
func (f fault) report() *sentry.Event {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // it never fails
	event := &sentry.Event{
		EventID: sentry.EventID(hex.EncodeToString(id)), Timestamp: time.Now().UTC().Truncate(time.Second),
		Platform: "go", Release: "hmz@" + version.String(),
		Sdk:  sentry.SdkInfo{Name: "sentry.go", Version: sentry.SDKVersion},
		Tags: map[string]string{"os": runtime.GOOS, "arch": runtime.GOARCH, "go": runtime.Version()},
	}
	if f.class != "" {
		event.Level = sentry.LevelFatal
		event.Exception = []sentry.Exception{{Type: "panic", Value: f.class, Stacktrace: &sentry.Stacktrace{Frames: f.frames}}}
		return event
	}
	event.Level = sentry.LevelError
	event.Exception = []sentry.Exception{{Type: "failed run", Value: string(f.Kind)}}
	for _, adapter := range f.Adapters {
		if plugin.ValidName(adapter.Name) && version.Valid(adapter.Version) {
			event.Tags["adapter."+adapter.Name] = adapter.Version
		}
	}
	return event
}

func (f fault) worthSending() bool { return len(f.frames) > 0 || slices.Contains(ownKinds, f.Kind) }

// Preview returns a report of each sort, made as real ones are: for a panic in
// the caller, and for a run that an adapter ended. It sends nothing.
func Preview() []*sentry.Event {
	return []*sentry.Event{
		parsePanic("panic: runtime error: index out of range\n\n" + string(debug.Stack())).report(),
		fault{Kind: failure.Adapter, Adapters: []Adapter{{"example", "1.0.0"}}}.report(),
	}
}
