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

// A kit plays a flow with hooks, a tool and a skill.
type kit struct {
	stop func() // nil until the stage is equipped

	mu    sync.Mutex // guards the rest
	hooks []plugin.Hook
	calls []string
}

func (k *kit) hook(hook plugin.Hook) plugin.Verdict {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hooks = append(k.hooks, hook)
	banned := map[plugin.Moment]string{plugin.PreToolUse: vetoed, plugin.PermissionRequest: unwelcome}[hook.Moment]
	return plugin.Verdict{Block: banned != "" && bytes.Contains(hook.Input, []byte(banned)), Reason: reason}
}

func (k *kit) shout(_ context.Context, arguments json.RawMessage) (string, error) {
	var input struct{ Text string }
	err := json.Unmarshal(arguments, &input)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls = append(k.calls, input.Text)
	return strings.ToUpper(input.Text), err
}

func (k *kit) saw(moment plugin.Moment, command string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.hooks, func(h plugin.Hook) bool {
		return h.Moment == moment && h.Tool != "" && strings.Contains(h.Command, command)
	})
}

func (k *kit) called(text string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Contains(k.calls, text)
}

// equip gives the conversation all that the manifest declares. As in hmz, that
// takes a new process, which resumes.
func (s *stage) equip(ctx context.Context) error {
	if s.kit.stop != nil {
		return nil
	}
	s.hangUp()
	spec := &s.config.Spec
	s.kit.stop, s.config.Hook = func() {}, s.kit.hook
	for _, moment := range []plugin.Moment{plugin.PreToolUse, plugin.PermissionRequest} {
		if s.manifest.Can(moment) {
			spec.Hooks = append(spec.Hooks, moment)
		}
	}
	if s.manifest.Can(plugin.CanMCP) {
		server, stop, err := harness.ServeMCP(ctx, "flow", mcpserve.Tool{
			Name: toolName, Description: "Says the text in capitals.", Call: s.kit.shout,
			Schema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`),
		})
		if err != nil {
			return err
		}
		spec.MCP, s.kit.stop = []plugin.MCPServer{server}, stop
	}
	if s.manifest.Skills == "" {
		return nil
	}
	spec.Skills = filepath.Join(s.root, "skills")
	folder := filepath.Join(spec.Skills, s.manifest.Skills, "polish")
	skill := "---\nname: polish\ndescription: " + skillSign + "\n---\nRub it.\n"
	return errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "SKILL.md"), []byte(skill), 0o600))
}

func (s *stage) equippedTurn(ctx context.Context, prompt string) harness.Result {
	if err := s.equip(ctx); err != nil {
		return harness.Result{Err: err}
	}
	return s.turn(ctx, prompt)
}

// blocks has one command allowed and one blocked.
func (s *stage) blocks(ctx context.Context, moment plugin.Moment, banned string) error {
	allowed := word("allowed")
	if got := s.equippedTurn(ctx, "RUN<<touch "+allowed+">> RUN<<touch "+banned+">>"); got.Err != nil {
		return got.Err
	}
	if _, err := os.Stat(s.path(banned)); err == nil {
		return errors.New("a blocked command ran")
	}
	if _, err := os.Stat(s.path(allowed)); err != nil {
		return errors.New("an allowed command did not run")
	}
	if !s.kit.saw(moment, "touch "+banned) {
		return fmt.Errorf("no %s hook had the tool's name and its command", moment)
	}
	return nil
}

func (s *stage) obeysVeto(ctx context.Context) error {
	if err := s.blocks(ctx, plugin.PreToolUse, vetoed); err != nil {
		return err
	}
	// A CLI's own approvals would let this one pass.
	if got := s.turn(ctx, "RUN<<ls "+vetoed+">>"); !strings.Contains(got.Answer.Text, reason) {
		return fmt.Errorf("after a blocked `ls`, got %s; want the flow's reason", describe(got))
	}
	return nil
}

func (s *stage) asksLeave(ctx context.Context) error {
	return s.blocks(ctx, plugin.PermissionRequest, unwelcome)
}

func (s *stage) callsTool(ctx context.Context) error {
	text := word("loud")
	got := s.equippedTurn(ctx, "TOOL<<"+toolName+` {"text":"`+text+`"}>>`)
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
		if got = s.turn(ctx, "TOOL<<"+toolName+` {"text":"`+vetoed+`"}>>`); got.Err != nil || s.kit.called(vetoed) {
			return fmt.Errorf("a veto did not stop the tool; got %s", describe(got))
		}
	}
	return s.notInHome("the server's token", token)
}

func (s *stage) findsSkill(ctx context.Context) error {
	if s.manifest.Skills == "" || !s.modelled {
		return skip("the manifest names no folder for skills, or the CLI has no model")
	}
	if got := s.equippedTurn(ctx, "SAY<<skilled>>"); got.Err != nil {
		return got.Err
	}
	if !slices.ContainsFunc(s.model.Requests(), func(r testmodel.Request) bool { return bytes.Contains(r.Body, []byte(skillSign)) }) {
		return errors.New("the skill's description did not reach the model")
	}
	return nil
}
