package client

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/internal/mcpserve"
)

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
