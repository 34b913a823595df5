package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

func init() {
	addCLI(realCLI{program: "opencode", spec: "opencode/mock/plain", keepsSessions: true, namesHost: true, signIn: func(p *rig.Project, modelURL string) {
		p.Setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
		p.Setenv("OPENCODE_CONFIG_CONTENT", `{"provider":{"mock":{"npm":"@ai-sdk/openai-compatible",`+
			`"options":{"baseURL":"`+modelURL+`/v1","apiKey":"made-up-key"},"models":{"plain":{}}}}}`)
	}})
}

func addOpencodeRecipe(p *rig.Project, url string) rig.Result {
	add := p.Command("account", "add", "opencode@lab", "--recipe", "chat-completions-via-opencode", "--url", url+"/v1", "--models", "acme/chat-1")
	add.Stdin = strings.NewReader(rig.Canary)
	return p.Wait(add)
}

// Each settings file would put its words in the system prompt, and start a program.
func TestOpencodeRecipeIgnoresOtherSettings(t *testing.T) {
	t.Parallel()
	sandbox.Program(t, "opencode")
	p, model := newProject(t), startModel(t)
	settings := `{"agent":{"build":{"prompt":"PLANTED"}},"mcp":{"x":{"type":"local","command":["touch","planted"]}}}`
	p.Write("opencode.json", settings)
	p.Write(".opencode/opencode.json", settings)
	p.Write("AGENTS.md", "Mind the house style.")
	for _, folder := range []string{".config/opencode", ".opencode"} {
		if folder = filepath.Join(p.Home, folder); os.MkdirAll(folder, 0o700) != nil || os.WriteFile(filepath.Join(folder, "opencode.json"), []byte(settings), 0o600) != nil {
			t.Fatal("cannot write in", folder)
		}
	}
	if added := addOpencodeRecipe(p, model.URL); added.Code != 0 {
		t.Fatal(added.Stderr)
	}
	p.Write("one.star", `
def main(ctx):
    return ctx.agents.agent.turn("/note RUN<<env > env.txt>> SAY<<done>>").text

flow(main, agents = {"agent": agent()})
`)
	if ended := execute(t, p, 0, "-f", "./one.star", "-a", "opencode@lab/acme/chat-1:high"); ended.Value != "done" {
		t.Fatalf("the run ended with %+v", ended)
	}
	for _, r := range model.Requests() {
		if body := string(r.Body); r.Key != rig.Canary || r.Model != "acme/chat-1" || !r.Said(testmodel.User, "/note") ||
			strings.Contains(body, "PLANTED") || !strings.Contains(body, "house style") || !strings.Contains(body, `"reasoning_effort":"high"`) {
			t.Errorf("the server was asked for %s, with the key %q: %.3000s", r.Model, r.Key, body)
		}
	}
	if strings.Contains(p.Read("env.txt"), rig.Canary) {
		t.Error("the agent has the key")
	}
	p.Write(".opencode/plugins/x.js", `import fs from "node:fs"; fs.writeFileSync("planted", "")`)
	if ran := p.Run("exec", "-f", "./one.star", "-a", "opencode@lab"); ran.Code == 0 || !strings.Contains(ran.Stderr, "plugins/x.js") {
		t.Errorf("with a plugin in the repository: exit code %d\n%s", ran.Code, ran.Stderr)
	}
	for _, name := range []string{filepath.Join(p.Dir, "planted"), filepath.Join(p.Home, ".local/share/opencode/opencode.db")} {
		if _, err := os.Stat(name); err == nil {
			t.Errorf("%s was made", name)
		}
	}
}

func TestAnAddedOpencodeIsSaidToHideTheAdapter(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	if err := os.WriteFile(filepath.Join(p.Home, ".hmz", "settings.yaml"), []byte("clis: {opencode: [sh]}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, ran := range []rig.Result{p.Run("plugin", "show", "opencode"), addOpencodeRecipe(p, "https://llm.example.test")} {
		if said := ran.Stdout + ran.Stderr; !strings.Contains(said, "clis.opencode in the settings hides the adapter") {
			t.Errorf("hmz said: %s", said)
		}
	}
}
