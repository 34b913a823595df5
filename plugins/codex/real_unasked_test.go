package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/testmodel"
)

// addPromptHook gives the user a hook that blocks a prompt. codex runs it only
// if the configuration trusts its hash, which only codex can tell.
func (s *stage) addPromptHook() {
	hooks := filepath.Join(s.Spec.Home, "hooks.json")
	s.must(os.WriteFile(hooks, []byte(`{"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command",`+
		`"command":"if grep -q BLOCKME; then echo policy says no >&2; exit 2; fi"}]}]}}`), 0o600))
	lister := exec.CommandContext(s.Context(), s.Program, "app-server")
	lister.Env, lister.Dir = s.Env, s.Spec.Workdir
	input, err := lister.StdinPipe()
	s.must(err)
	output, err := lister.StdoutPipe()
	s.must(err)
	s.must(lister.Start())
	fmt.Fprintln(input, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}`)
	fmt.Fprintln(input, `{"id":2,"method":"hooks/list","params":{}}`)
	var hash []byte
	for line := range plugin.Lines(output) {
		if strings.HasPrefix(string(line), `{"id":2`) {
			hash = append(hash, regexp.MustCompile(`sha256:\w+`).Find(line)...)
			s.must(input.Close())
		}
	}
	s.must(lister.Wait())
	trust := fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q\n", hooks+":user_prompt_submit:0:0", hash)
	s.must(os.WriteFile(filepath.Join(s.Spec.Home, "config.toml"), []byte(s.toml+trust), 0o600))
}

// codex calls a turn completed although a hook has blocked its prompt.
func blockedByHook(s *stage) {
	s.addPromptHook()
	session := plugintest.Open(s.T, s.Config)
	got := s.try(session, plugin.Turn{Prompt: "BLOCKME"})
	if failure.KindOf(got.Err) != failure.Denied || !strings.Contains(got.Err.Error(), "policy says no") || len(s.model.Requests()) > 0 {
		s.Fatalf("got %+v after %d requests; want a denial with the hook's words, after none", got, len(s.model.Requests()))
	}

	s.model.SetScript(func(testmodel.Request) testmodel.Reply {
		if err := session.Steer(s.Context(), "BLOCKME"); err != nil {
			s.Error(err)
		}
		return testmodel.Reply{Text: "the answer"}
	})
	got, _ = s.ask(session, "hello")
	if got.Answer.Text != "the answer" || !emitted(got, plugin.Notice, "policy says no") {
		s.Errorf("with a blocked steer, got %+v; want the prompt's answer and a notice", got)
	}
}
