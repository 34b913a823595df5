package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/testmodel"
)

// promptHook is a user's hook that blocks a prompt in both of the ways that CLIs offer.
// It reads only the prompt's field, since kimi also sends the conversation's title.
const promptHook = `case $(sed 's/"session_title":"[^"]*"//') in
*BLOCKME*) echo "policy says no" >&2; exit 2;;
*STOPME*) echo '{"continue":false,"stopReason":"halted by policy"}';;
esac`

const promptHookSettings = `{"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command","command":"sh hook.sh"}]}]}}`

// An exchange is a prompt, and words that its outcome must hold: "ok: " and the answer, or the error's kind and message.
type exchange struct {
	prompt string
	want   []string
}

// wantExchanges takes the turns in one session.
func wantExchanges(t *testing.T, p *rig.Project, spec string, exchanges ...exchange) {
	t.Helper()
	var prompts []string
	for _, e := range exchanges {
		prompts = append(prompts, e.prompt)
	}
	list, _ := json.Marshal(prompts)
	p.Write("hook.sh", promptHook)
	p.Write("turns.star", `"""Takes each turn, whatever became of the last."""
def main(ctx):
    session = ctx.agents.agent.session()
    turns = [attempt(session.turn, prompt) for prompt in `+string(list)+`]
    return ["ok: " + t.value.text + "." if t.ok else t.error.kind + ": " + t.error.message for t in turns]

flow(main, agents = {"agent": agent()})
`)
	outcomes, _ := execute(t, p, 0, "-f", "./turns.star", "-a", spec).Value.([]any)
	for i, e := range exchanges {
		for _, want := range e.want {
			if !strings.Contains(fmt.Sprint(outcomes[i]), want) {
				t.Errorf("the prompt %q gave %q; want %q in it", e.prompt, outcomes[i], want)
			}
		}
	}
}

func denied(prompt, words string) exchange {
	return exchange{prompt, []string{"denied: ", "without asking its model", words, "change the prompt or the hook"}}
}

func answered(prompt, answer string) exchange {
	return exchange{prompt, []string{"ok: " + answer + "."}}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestClaudeMustAskItsModel(t *testing.T) {
	t.Parallel()
	for _, spec := range []string{"claude", "claude@env"} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			p, model := realClaude().project(t)
			p.Write(".claude/settings.json", promptHookSettings)
			p.Write(".claude/commands/mine.md", "SAY<<mine has $ARGUMENTS>>")
			wantExchanges(t, p, spec,
				denied("BLOCKME", "policy says no"),
				answered("SAY<<marmalade>>", "marmalade"),
				denied("/cost", "Total"),
				denied("/effort low", "low"),
				denied("/login", "isn't available"),
				denied("/login says BLOCKME", "policy says no"),
				answered("/login SAY<<mended>>", "mended"),
				answered("/clear button is broken SAY<<mended too>>", "mended too"),
				answered("/mine these three words", "mine has these three words"),
				denied("STOPME", "halted by policy"),
				answered("/compact", ""),
			)
			remembers := func(r testmodel.Request) bool {
				return r.Said(testmodel.User, "/clear button is broken") && r.Said(testmodel.Assistant, "marmalade")
			}
			if !slices.ContainsFunc(model.Requests(), remembers) {
				t.Error("a task that starts with /clear cleared the conversation")
			}
		})
	}
}

// A hook's refusal is neither tried again nor taken to a CLI that lacks the hook.
func TestClaudesBlockedPromptFailsTheRun(t *testing.T) {
	t.Parallel()
	p, model := realClaude().project(t)
	p.Write("hook.sh", promptHook)
	p.Write(".claude/settings.json", promptHookSettings)
	ended := execute(t, p, 1, "-f", "chat", "-a", "claude", "--fallback", "scripted", "BLOCKME")
	if !strings.Contains(ended.Reason, "policy says no") || ended.Error != "denied" || len(model.Requests()) > 0 {
		t.Errorf("the run ended with %+v, after %d requests", ended, len(model.Requests()))
	}
}

func TestKimiMustAskItsModel(t *testing.T) {
	t.Parallel()
	c := realKimi()
	p, _ := c.project(t)
	writeFile(t, filepath.Join(p.Home, ".kimi-code", "config.toml"), "[[hooks]]\nevent = 'UserPromptSubmit'\ncommand = 'sh hook.sh'\n")
	wantExchanges(t, p, c.spec, answered("SAY<<before>>", "before"), denied("BLOCKME", "policy says no"), answered("SAY<<after>>", "after"))
}

func TestQwenMustAskItsModel(t *testing.T) {
	t.Parallel()
	c := tabled[slices.IndexFunc(tabled, func(c realCLI) bool { return c.program == "qwen" })]
	p, _ := c.project(t)
	writeFile(t, filepath.Join(p.Home, ".qwen", "settings.json"), promptHookSettings)
	wantExchanges(t, p, c.spec, denied("BLOCKME", "policy says no"), answered("SAY<<after>>", "after"))
}

// ownWordsCLI stands in for a claude whose results do not show whether it asked its model.
const ownWordsCLI = `#!/bin/sh
test "$1" = --version && exec echo 2.1.358
while read -r line; do
  case $line in *speak*) echo '{"type":"assistant","message":{"content":[{"type":"text","text":"its own words"}]}}';; esac
  echo '{"type":"result","subtype":"success","result":"its own words"}'
done
`

// Where an adapter cannot tell, hmz judges by what it has seen of the model.
func TestAnAnswerNeedsASignOfTheModel(t *testing.T) {
	t.Parallel()
	for spec, spoken := range map[string]exchange{
		"claude":     answered("speak", "its own words"), // it could be a server that counts nothing
		"claude@env": denied("speak", "its own words"),
	} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			realClaude().signIn(p, startModel(t).URL)
			p.Write("bin/claude", ownWordsCLI)
			must(t, os.Chmod(filepath.Join(p.Dir, "bin", "claude"), 0o755))
			p.Setenv("PATH", filepath.Join(p.Dir, "bin")+":"+p.Getenv("PATH"))
			wantExchanges(t, p, spec, denied("hello", "its own words"), spoken)
		})
	}
}

func TestAnEmptyAnswerOfTheModelsIsAnAnswer(t *testing.T) {
	t.Parallel()
	for _, c := range []realCLI{realClaude(), realCodex(t)} {
		t.Run(c.program, func(t *testing.T) {
			t.Parallel()
			p, model := c.project(t)
			model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{} })
			wantExchanges(t, p, c.spec, answered("say nothing", ""))
		})
	}
}
