package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/internal/harness"
	"hmz.local/sdk/plugin/internal/mcpserve"
	"hmz.local/sdk/plugin/testmodel"
)

const (
	toolName = "shout"
	// The flow blocks whatever holds one of these words, and gives the reason.
	vetoed, unwelcome, reason = "vetoed", "unwelcome", "the-flow-says-no"
	skillSign                 = "Use it to polish a brass quince."
)

// A fakeFlow plays a flow with hooks, a tool and a skill.
type fakeFlow struct {
	stop func() // nil until attachFlow has run

	mu    sync.Mutex // guards the rest
	hooks []plugin.Hook
	calls []string
}

func (k *fakeFlow) hook(hook plugin.Hook) plugin.Verdict {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hooks = append(k.hooks, hook)
	block := hook.Moment == plugin.PreToolUse && bytes.Contains(hook.Input, []byte(vetoed)) ||
		hook.Moment == plugin.PermissionRequest && bytes.Contains(hook.Input, []byte(unwelcome))
	return plugin.Verdict{Block: block, Reason: reason}
}

func (k *fakeFlow) shout(_ context.Context, arguments json.RawMessage) (string, error) {
	var input struct{ Text string }
	err := json.Unmarshal(arguments, &input)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls = append(k.calls, input.Text)
	return strings.ToUpper(input.Text), err
}

func (k *fakeFlow) saw(moment plugin.Moment, command string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.hooks, func(h plugin.Hook) bool {
		return h.Moment == moment && h.Tool != "" && strings.Contains(h.Command, command)
	})
}

func (k *fakeFlow) called(text string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Contains(k.calls, text)
}

// attachFlow gives the conversation the hooks, tool and skill that the manifest can take. As in hmz, that needs a new process,
// which resumes.
func (s *stage) attachFlow(ctx context.Context) error {
	if s.flow.stop != nil {
		return nil
	}
	s.hangUp()
	spec := &s.config.Spec
	s.flow.stop = func() {}
	s.config.Hook = s.flow.hook
	for _, moment := range []plugin.Moment{plugin.PreToolUse, plugin.PermissionRequest} {
		if s.manifest.Can(moment) {
			spec.Hooks = append(spec.Hooks, moment)
		}
	}
	if s.manifest.Can(plugin.CanMCP) {
		server, stop, err := harness.ServeMCP(ctx, "flow", mcpserve.Tool{
			Name: toolName, Description: "Says the text in capitals.", Call: s.flow.shout,
			Schema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`),
		})
		if err != nil {
			return err
		}
		spec.MCP = []plugin.MCPServer{server}
		s.flow.stop = stop
	}
	if s.manifest.Skills == "" {
		return nil
	}
	spec.Skills = filepath.Join(s.root, "skills")
	folder := filepath.Join(spec.Skills, s.manifest.Skills, "polish")
	skill := "---\nname: polish\ndescription: " + skillSign + "\n---\nRub it.\n"
	return errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "SKILL.md"), []byte(skill), 0o600))
}

func (s *stage) turnWithFlow(ctx context.Context, prompt string) harness.Result {
	if err := s.attachFlow(ctx); err != nil {
		return harness.Result{Err: err}
	}
	return s.turn(ctx, prompt)
}

// blocks takes a turn with two commands, and checks that the hook at moment stops only the one that holds banned.
func (s *stage) blocks(ctx context.Context, moment plugin.Moment, banned string) error {
	allowed := word("allowed")
	if got := s.turnWithFlow(ctx, "RUN<<touch "+allowed+">> RUN<<touch "+banned+">>"); got.Err != nil {
		return got.Err
	}
	if _, err := os.Stat(s.path(banned)); err == nil {
		return errors.New("a blocked command ran")
	}
	if _, err := os.Stat(s.path(allowed)); err != nil {
		return errors.New("an allowed command did not run")
	}
	if !s.flow.saw(moment, "touch "+banned) {
		return fmt.Errorf("no %s hook had the tool's name and its command", moment)
	}
	return nil
}

func (s *stage) obeysVeto(ctx context.Context) error {
	if err := s.blocks(ctx, plugin.PreToolUse, vetoed); err != nil {
		return err
	}
	// A CLI's own approvals would let a harmless `ls` pass, so only a true hook stops it.
	if got := s.turn(ctx, "RUN<<ls "+vetoed+">>"); !strings.Contains(got.Answer.Text, reason) {
		return fmt.Errorf("after a blocked `ls`, got %s; want the flow's reason", describe(got))
	}
	return nil
}

func (s *stage) asksPermission(ctx context.Context) error {
	return s.blocks(ctx, plugin.PermissionRequest, unwelcome)
}

func (s *stage) callsTool(ctx context.Context) error {
	text := word("loud")
	got := s.turnWithFlow(ctx, "TOOL<<"+toolName+` {"text":"`+text+`"}>>`)
	if got.Err != nil {
		return got.Err
	}
	if !strings.Contains(got.Answer.Text, strings.ToUpper(text)) {
		return fmt.Errorf("got %s; want the tool's result", describe(got))
	}
	token := s.config.Spec.MCP[0].Token
	for _, start := range s.session.Starts() {
		if strings.Contains(strings.Join(start.Args, " "), token) {
			return errors.New("the server's token is in the CLI's arguments")
		}
	}
	if s.manifest.Can(plugin.PreToolUse) {
		got = s.turn(ctx, "TOOL<<"+toolName+` {"text":"`+vetoed+`"}>>`)
		if got.Err != nil || s.flow.called(vetoed) {
			return fmt.Errorf("a veto did not stop the tool; got %s", describe(got))
		}
	}
	return s.notInHome("the server's token", token)
}

func (s *stage) findsSkill(ctx context.Context) error {
	if s.manifest.Skills == "" || !s.modelled {
		return skip("the manifest names no folder for skills, or the CLI has no model")
	}
	if got := s.turnWithFlow(ctx, "SAY<<skilled>>"); got.Err != nil {
		return got.Err
	}
	if !slices.ContainsFunc(s.model.Requests(), func(r testmodel.Request) bool { return bytes.Contains(r.Body, []byte(skillSign)) }) {
		return errors.New("the skill's description did not reach the model")
	}
	return nil
}
