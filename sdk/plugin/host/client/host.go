package client

import (
	"context"
	"io"

	"hmz.local/sdk/plugin"
)

// A Host does for one session what [plugin.Host] promises the adapter. Identify,
// Emit, Spend and Quota are called in the adapter's order, one at a time, and hold the
// adapter back while they run. The others may overlap with anything.
type Host interface {
	Start(ctx context.Context, command plugin.Command) (Process, error)
	Ask(ctx context.Context, question plugin.Question) (string, error)
	Hook(ctx context.Context, hook plugin.Hook) (plugin.Verdict, error)
	Ready(ctx context.Context) error
	Identify(id string)
	// Emit must not keep the slice.
	Emit(events []plugin.Event)
	Spend(usage []plugin.Usage)
	Quota(quota plugin.Quota)
	// ReadLog may return less than there is. [Files] has these two.
	ReadLog(pattern string, offset int64) ([]byte, error)
	WriteScratch(name string, content []byte) (string, error)
}

// A Process is a CLI that a [Host] started. Read is its standard output and
// Write its standard input.
type Process interface {
	io.ReadWriter
	CloseInput() error
	// Stop begins to end the process and all that it started.
	Stop()
	// Done is closed once they have all ended.
	Done() <-chan struct{}
	// Exit may be called after Done.
	Exit() plugin.Exit
	// Close releases the streams. It is called after Done.
	Close() error
}
