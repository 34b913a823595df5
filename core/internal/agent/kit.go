package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// A Kit is what a CLI is started with beside its account. Another kit takes another process.
type Kit struct {
	Moments []string // at which the flow is called
	Tools   []toolserver.Tool
	Skills  []*skill.Skill
}

// A Callback asks the flow during a turn. text is nil if the flow had nothing to say.
type Callback func(ctx context.Context, moment string, fields map[string]any) (block bool, text *string, err error)

// The moments that the host sees for itself, and that of a call of the flow's tool.
const (
	askUser      = "ask_user"
	notification = "notification"
	toolCall     = "tool"
)

// equip ends a CLI that was started with another kit.
func (s *Session) equip(kit Kit) error {
	if s.wire != nil && !reflect.DeepEqual(kit, s.kit) {
		if listing := s.agent.Adapter; !listing.Manifest.Can(plugin.CanResume) {
			return failure.New(failure.Unsupported, "%s cannot take other hooks or tools in a conversation; set them before its first turn", listing.Name)
		}
		s.disconnect()
	}
	s.locked(func() { s.kit = kit })
	return nil
}

// hand puts the kit into the spec of a process that is about to start.
func (s *Session) hand(spec *plugin.Spec) error {
	for _, moment := range s.kit.Moments {
		if moment != askUser && moment != notification {
			spec.Hooks = append(spec.Hooks, plugin.Moment(moment))
		}
	}
	if len(spec.Hooks) > 0 && s.agent.Adapter.Manifest.HookServer {
		var err error
		if spec.HookServer, err = s.serveMCP(client.HookServerName, client.HookHandler(host{s, s.files})); err != nil {
			return err
		}
	}
	if len(s.kit.Tools) > 0 {
		server, err := s.serveMCP(toolserver.Name, toolserver.Handler(s.kit.Tools, s.useTool))
		if err != nil {
			return err
		}
		spec.MCP = append(spec.MCP, server)
	}
	return s.mountSkills(spec)
}

// serveMCP gives the CLI a way to handler until the session disconnects.
func (s *Session) serveMCP(name string, handler http.Handler) (plugin.MCPServer, error) {
	gate, err := s.crew.gate()
	if err != nil {
		return plugin.MCPServer{}, err
	}
	endpoint, stop := gate.Serve(handler)
	s.gateAddr, s.releases = gate.Addr(), append(s.releases, stop)
	return plugin.MCPServer{Name: name, URL: endpoint.URL + "/mcp", Token: endpoint.Token}, nil
}

// callFlow waits for the flow's answer. The watchdog stands meanwhile.
func (s *Session) callFlow(ctx context.Context, moment string, fields map[string]any) (block bool, text *string, err error) {
	var t *turn
	var listened bool
	s.locked(func() { t, listened = s.turn, moment == toolCall || slices.Contains(s.kit.Moments, moment) })
	switch {
	case !listened:
		return false, nil, nil
	case t == nil:
		return false, nil, failure.New(failure.Denied, "the session has no turn running")
	}
	defer t.watchdog.Load().pause()()
	defer t.meter.Delegate()()
	// The flow may look at the files, and change them.
	if err := s.tied().Flush(ctx); err != nil {
		return false, nil, err
	}
	block, text, err = t.callback(ctx, moment, fields)
	return block, text, cmp.Or(err, s.tied().Flush(ctx))
}

func (s *Session) useTool(ctx context.Context, name string, input json.RawMessage) (result string, failed bool) {
	failed, text, err := s.callFlow(ctx, toolCall, map[string]any{"tool": name, "input": input})
	if err != nil {
		return err.Error(), true
	}
	return *text, failed
}

func (h host) Hook(ctx context.Context, hook plugin.Hook) (plugin.Verdict, error) {
	if !json.Valid(hook.Input) {
		hook.Input = json.RawMessage("{}")
	}
	fields := map[string]any{"tool": hook.Tool, "input": hook.Input, "command": hook.Command}
	if said, ofSubagent := map[plugin.Moment]string{plugin.SubagentStart: "task", plugin.SubagentStop: "said"}[hook.Moment]; ofSubagent {
		fields = map[string]any{"subagent": hook.Subagent, said: hook.Text}
	}
	block, reason, err := h.callFlow(ctx, string(hook.Moment), fields)
	if !block {
		return plugin.Verdict{}, err
	}
	h.notice("the flow blocked " + hook.Tool + ": " + *reason)
	return plugin.Verdict{Block: true, Reason: *reason}, nil
}
