package client

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/internal/mcpserve"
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

// HookServerName is the name of [plugin.Spec.HookServer].
const HookServerName = "hmz_hooks"

// HookHandler serves [plugin.HookTool] for a host.
func HookHandler(host Host) http.Handler {
	return mcpserve.Tool{
		Name: plugin.HookTool, Description: "For the CLI's hooks. Not for the model.", Schema: json.RawMessage(`{"type":"object"}`),
		Call: func(ctx context.Context, arguments json.RawMessage) (string, error) {
			var call struct {
				plugin.Hook
				Shell string
			}
			if err := json.Unmarshal(arguments, &call); err != nil {
				return "", err
			}
			if call.Tool == call.Shell {
				call.Command = plugin.CommandIn(call.Input)
			}
			verdict, err := host.Hook(ctx, call.Hook)
			if err != nil {
				verdict = plugin.Verdict{Block: true, Reason: "the flow gave no answer: " + err.Error()}
			}
			if !verdict.Block || call.Moment != plugin.PreToolUse && call.Moment != plugin.PermissionRequest {
				return "{}", nil
			}
			// A CLI may take a block without a reason for a fault.
			text, err := json.Marshal(map[string]string{"decision": "block", "reason": cmp.Or(verdict.Reason, "the flow forbids it")})
			return string(text), err
		},
	}
}
