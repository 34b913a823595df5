package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
)

func TestRealCLIsKeepAWrittenKeyInTheGateway(t *testing.T) {
	t.Parallel()
	const own, key = "llm.example.test/team", "sk-made-up-written-0123456789"
	for name, c := range map[string]struct{ spec, file, text, server, zone string }{
		"mcode":           {"mcode", ".minimax/config.yaml", mcodeProvider("https://"+own+"/v1", key), own, ""},
		"mcode's own key": {"mcode", ".minimax/config.yaml", "minimaxModelSource: minimax_api_key\nminimax_api: {apiKey: " + key + "}\n", "api.minimax.io/anthropic", "UTC"},
		"kimi": {"kimi", ".kimi-code/config.toml", "default_model = \"m\"\n[providers.mine]\ntype = \"openai\"\nbase_url = \"https://" + own + "/v1\"\napi_key = \"" + key +
			"\"\n[models.m]\nprovider = \"mine\"\nmodel = \"mock-1\"\nmax_context_size = 200000\n", own, ""},
		"opencode": {"opencode/mine/plain", ".config/opencode/opencode.json", `{"$schema": "https://opencode.ai/config.json", "provider": {"mine": {"npm": "@ai-sdk/openai-compatible", ` +
			`"options": {"baseURL": "https://` + own + `/v1", "apiKey": "` + key + `"}, "models": {"plain": {}}}}}`, own, ""},
		"dsh": {"dsh", ".dsh/.credentials.yaml", "DEEPSEEK_API_KEY: " + key + "\n", "api.deepseek.com", ""},
		"pi": {"pi/mine/plain", ".pi/agent/models.json", `{"providers": {"mine": {"baseUrl": "https://` + own + `/v1", "api": "openai-completions", "apiKey": "` + key +
			`", "models": [{"id": "plain"}]}}}`, own, ""},
		"qwen": {"qwen", ".qwen/settings.json", `{"$version": 4, "env": {"MY_API_KEY": "` + key + `"}, "security": {"auth": {"selectedType": "openai"}}, "model": {"name": "plain"}, ` +
			`"modelProviders": {"openai": [{"id": "plain", "envKey": "MY_API_KEY", "baseUrl": "https://` + own + `/v1"}]}}`, own, ""},
		"qwen's auth": {"qwen", ".qwen/settings.json", `{"$version": 4, "model": {"name": "plain"}, ` +
			`"security": {"auth": {"selectedType": "openai", "apiKey": "` + key + `", "baseUrl": "https://` + own + `/v1"}}}`, own, ""},
		"qwen's .env": {"qwen", ".qwen/.env", "OPENAI_API_KEY=" + key + "\nOPENAI_BASE_URL=https://" + own + "/v1\nOPENAI_MODEL=plain\n", own, ""},
	} {
		t.Run(name, func(t *testing.T) {
			program, _, _ := strings.Cut(c.spec, "/")
			sandbox.Extra(t, program)
			t.Parallel()
			u := newMockedUser(t, program)
			u.vendor.Handle(c.server+"/v1/", u.vendor.Model.ServeHTTP)
			u.Setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
			u.Setenv("DEEPSEEK_BASE_URL", "https://"+c.server+"/v1")
			u.Setenv("TZ", c.zone)
			u.writeHome(c.file, c.text)
			u.writeHome(c.file+".bak", c.text)
			u.Write("one.star", `flow(lambda ctx: ctx.agents.a.turn(ctx.task).text, agents = {"a": agent(online = "none")})`)
			execute(t, u.Project, 0, "-f", "./one.star", "-a", c.spec, "RUN<<{ env; cat ~/"+c.file+"* /proc/[0-9]*/environ $TMPDIR/../*/config.yaml; } > seen.txt>>")
			if seen := u.Read("seen.txt"); strings.Contains(seen, key) || !strings.Contains(seen, "HOME=") || !strings.Contains(strings.ToLower(seen), "key") {
				t.Errorf("the agent saw:\n%s", seen)
			}
			paid := func(r vendormock.Request) bool {
				return r.Method == http.MethodPost && strings.HasPrefix(r.Host+r.Path, c.server+"/v1/") && keyIn(r) == key
			}
			if !slices.ContainsFunc(u.vendor.Requests(), paid) {
				t.Errorf("the payers were %q", payersOf(u.vendor.Requests()))
			}
		})
	}
}
