package main

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

// open leaves mcode's permission mode as the user has it. The driver allows each request.
func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	args, err := configArgs(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	driver, err := acp.Open(ctx, host, spec, acp.Quirks{
		Command: plugin.Command{Args: append([]string{"acp"}, args...)}, SlashCommands: true,
		Reply: func(result json.RawMessage) { count(host, spec.Model, result) },
	})
	if failure.KindOf(err) == failure.Lost && strings.Contains(err.Error(), "cwd does not match") {
		return nil, failure.New(failure.Unsupported, "mcode cannot move a conversation to %s; start a new session there", spec.Workdir)
	}
	if err != nil {
		return nil, err
	}
	return &session{Session: driver}, nil
}

// count reports a reply's tokens. They are the turn's own, and split as hmz splits them.
func count(host plugin.Host, model string, result json.RawMessage) {
	var reply struct {
		StopReason string
		Usage      *struct{ InputTokens, OutputTokens, ThoughtTokens, CachedReadTokens, CachedWriteTokens int64 }
		Meta       struct {
			Turn struct{ Model struct{ ModelID string } } `json:"minimax-code/turn"`
		} `json:"_meta"`
	}
	plugin.DecodeJSON(result, &reply)
	if used := reply.Usage; used != nil {
		host.Spend(plugin.Usage{
			Model: cmp.Or(reply.Meta.Turn.Model.ModelID, model), Input: used.InputTokens, Output: used.OutputTokens,
			Reasoning: used.ThoughtTokens, CacheRead: used.CachedReadTokens, CacheWrite: used.CachedWriteTokens,
		})
	} else if reply.StopReason == "end_turn" {
		host.Emit(plugin.Event{Kind: plugin.Notice, Text: "mcode reported no tokens, so no budget counts this turn; try `mcode update`"})
	}
}
