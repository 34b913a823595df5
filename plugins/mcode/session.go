package main

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

// open leaves mcode's permission mode alone, since that is not the conversation's
// own. The driver allows each request instead.
func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	args, err := configArgs(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	named := spec.Model
	spec.Model = modelValue(named)
	session, err := acp.Open(ctx, host, spec, acp.Quirks{
		Command: plugin.Command{Args: append([]string{"acp"}, args...)}, SlashCommands: true,
		Reply: func(result json.RawMessage) { count(host, named, result) },
	})
	if failure.KindOf(err) == failure.Lost && strings.Contains(err.Error(), "cwd does not match") {
		return nil, failure.New(failure.Unsupported, "mcode cannot move a conversation to %s; start a new session there", spec.Workdir)
	}
	return session, err
}

// modelValue turns provider/model[#variant], as mcode's own commands take it,
// into its name over ACP. Any other name is left as it is.
func modelValue(name string) string {
	reference, variant, varied := strings.Cut(name, "#")
	provider, model, ok := strings.Cut(reference, "/")
	if !ok {
		return name
	}
	// mcode uses JavaScript's encodeURIComponent.
	likeJS := strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
	escape := func(part string) string { return likeJS.Replace(url.QueryEscape(part)) }
	value := "m:" + escape(provider) + ":" + escape(model)
	if varied {
		return value + ":v:" + escape(variant)
	}
	return value + ":u"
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
