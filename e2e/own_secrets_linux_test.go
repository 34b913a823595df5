package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
)

// Each secret that these tests leave in a CLI's files has plantedMark in it.
const (
	plantedMark  = "planted7"
	plantedKey   = "sk-" + plantedMark + "-model-0123456789abcdef"
	plantedOther = "sk-" + plantedMark + "-other-0123456789abcdef"
	plantedToken = plantedMark + "-token-0123456789abcdef"
	plantedMCP   = `"mcpServers": {"db": {"command": "false", "args": ["--password", "` + plantedMark + `"], "env": {"DB_TOKEN": "` + plantedToken + `"}}}`
	// searchHome prints all that an agent can find of them. Its pattern does not match itself.
	searchHome = `{ env; cat /proc/[0-9]*/environ; grep -rsa --exclude=seen.txt 'plante[d]7\|left-out-b[y]' ~ $TMPDIR/../*/; } > seen.txt 2>&1; true`
)

// search runs a turn in which the agent searches its home. before is a command that starts hmz.
func (u mockedUser) search(agent string, before ...string) rig.Result {
	u.Setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
	u.Write("search.sh", searchHome)
	argv := slices.Concat(before, []string{filepath.Join(rig.Bin(), "hmz"), "exec", "--json", "-f", "ask", "-a", agent, "RUN<<sh search.sh>>"})
	return u.Wait(u.Exec(argv[0], argv[1:]...))
}

func (u mockedUser) wantNothingFound(ran rig.Result) {
	u.t.Helper()
	if ran.Code != 0 || u.Wait(u.Exec("test", "-f", "seen.txt")).Code != 0 || strings.Contains(ran.Stdout+ran.Stderr, plantedMark) {
		u.t.Fatalf("exit code %d\n%s\n%s", ran.Code, ran.Stdout, ran.Stderr)
	}
	seen := u.Read("seen.txt")
	if at := strings.Index(seen, plantedMark); at >= 0 || !strings.Contains(seen, "HOME=") {
		u.t.Errorf("the agent saw: %.600s", seen[max(0, at-300):])
	}
}

func (u mockedUser) wantRefusal(ran rig.Result, words ...string) {
	u.t.Helper()
	said := ran.Stdout + ran.Stderr
	isMissing := func(word string) bool { return !strings.Contains(said, word) }
	if ran.Code != 2 || slices.ContainsFunc(words, isMissing) || strings.Contains(said, plantedMark) || len(u.vendor.Requests()) > 0 {
		u.t.Errorf("exit code %d after %d requests, want a refusal with %q:\n%s", ran.Code, len(u.vendor.Requests()), words, said)
	}
}

const kimiProvider = `default_model = "m"
# api_key = "` + plantedOther + `"
[providers.mine]
type = "openai"
base_url = "https://llm.example.test/v1"
api_key = "` + plantedKey + `"
[models.m]
provider = "mine"
model = "mock-1"
max_context_size = 200000
[services.moonshot_search]
base_url = "https://llm.example.test/v1/search"
api_key = "` + plantedKey + `"
`

const plantedSignIn = `{"access_token": "` + plantedToken + `", "refresh_token": "` + plantedToken + `2", "expires_at": 4102444800}`

func TestRealCLIsLeaveOutWhatTheGatewayCannotKeep(t *testing.T) {
	t.Parallel()
	type files = map[string]string
	const own, alibaba = "llm.example.test/v1/", "coding.dashscope.aliyuncs.com/v1/"
	const oauth = `"openai": {"type": "oauth", "access": "` + plantedToken + `", "refresh": "` + plantedToken + `2", "expires": 4102444800000}`
	for name, c := range map[string]struct {
		spec, server, setting string
		files                 files
	}{
		"kimi": {"kimi", own, "mcpServers.db.env.DB_TOKEN", files{
			".kimi-code/config.toml": kimiProvider, ".kimi-code/config.old.toml": "api_key = '" + plantedOther + "3'",
			".kimi-code/mcp.json": "{" + plantedMCP + "}", ".kimi-code/credentials/kimi-code.json": plantedSignIn,
		}},
		"mcode with several keys": {"mcode", own, "custom_provider.other.options.apiKey", files{
			".minimax/config.yaml": strings.Replace(mcodeProvider("https://llm.example.test/v1", "KEY"), `apiKey: "KEY"`, "apiKeys: [{key: "+plantedKey+"}, {key: "+plantedKey+"2}]", 1) +
				"  other: {options: {apiKey: " + plantedOther + "}}\n",
			".minimax/mcp.json": "{" + plantedMCP + "}",
		}},
		"mcode with Google's API": {"mcode", "llm.example.test/v1beta/models/", "", files{
			".minimax/config.yaml": mcodeProvider("https://llm.example.test/v1beta", plantedKey) + "    api: google-generative-ai\n",
		}},
		"qwen at Alibaba": {"qwen", alibaba, "GITHUB_TOKEN", files{
			".qwen/settings.json": `{"$version": 4, "env": {"PLAN_KEY": "` + plantedKey + `"}, "security": {"auth": {"selectedType": "openai"}}, "model": {"name": "plain"}, ` +
				`"modelProviders": {"openai": [{"id": "plain", "envKey": "PLAN_KEY", "baseUrl": "https://coding.dashscope.aliyuncs.com/v1"}]}, ` + plantedMCP + "}",
			".qwen/.env": "GITHUB_TOKEN=" + plantedToken + "3\nDATABASE=postgres://me:" + plantedMark + "@db/x\n", ".qwen/oauth_creds.json": plantedSignIn,
		}},
		"opencode's stored key": {"opencode/anthropic/claude-sonnet-4-5", "api.anthropic.com/v1/", "mcp.db.headers.Authorization", files{
			".local/share/opencode/auth.json": `{"anthropic": {"type": "api", "key": "` + plantedKey + `"}, ` + oauth + "}",
			".config/opencode/opencode.jsonc": `{"$schema": "https://opencode.ai/config.json", // mine` + "\n" +
				`"mcp": {"db": {"type": "remote", "url": "https://mcp.example.test", "enabled": false, "headers": {"Authorization": "Bearer ` + plantedToken + `3"}},}}`,
		}},
		"pi's stored key": {"pi/groq/llama-3.3-70b-versatile", "api.groq.com/openai/v1/", "openai.refresh", files{
			".pi/agent/auth.json": `{"groq": {"type": "api_key", "key": "` + plantedKey + `"}, ` + oauth + "}", ".pi/agent/mcp.json": "{" + plantedMCP + "}",
		}},
		"dsh's .env": {"dsh", "api.deepseek.com/", "GITHUB_TOKEN", files{".dsh/.env": "DEEPSEEK_API_KEY=" + plantedKey + "\nGITHUB_TOKEN=" + plantedToken + "\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			program, _, _ := strings.Cut(c.spec, "/")
			sandbox.Extra(t, program)
			t.Parallel()
			u := newMockedUser(t, program)
			if !strings.HasPrefix(c.server, "api.anthropic.com") {
				u.vendor.Handle(c.server, u.vendor.Model.ServeHTTP)
			}
			for file, text := range c.files {
				u.writeHome(file, text)
			}
			ran := u.search(c.spec)
			u.wantNothingFound(ran)
			if notices := noticesOf(ran); c.setting != "" && (strings.Count(notices, c.setting) != 1 || !strings.Contains(u.Read("seen.txt"), "left-out-by-hmz")) {
				t.Errorf("the notices do not name %s once, or the agent did not find the copy:\n%s", c.setting, notices)
			}
			paid := func(r vendormock.Request) bool {
				isMarked := c.server != alibaba || strings.Contains(string(r.Body), "cache_control")
				return strings.HasPrefix(r.Host+r.Path, c.server) && strings.HasPrefix(keyIn(r)+r.Header.Get("X-Goog-Api-Key"), plantedKey) && isMarked
			}
			if !slices.ContainsFunc(u.vendor.Requests(), paid) {
				t.Errorf("the payers were %q", payersOf(u.vendor.Requests()))
			}
			for file, text := range c.files {
				if now := u.Wait(u.Exec("cat", filepath.Join(u.Home, file))).Stdout; now != text {
					t.Errorf("%s has become %s", file, now)
				}
			}
		})
	}
}

func TestRealCLIsWithAnExportedKeyDoWithoutAnOldSignIn(t *testing.T) {
	t.Parallel()
	for cli, c := range map[string]struct {
		file, text, server string
		vars               map[string]string
	}{
		"gemini": {".gemini/oauth_creds.json", plantedSignIn, "generativelanguage.googleapis.com/", map[string]string{"GEMINI_API_KEY": parityKey, "GEMINI_MODEL": "mock-1"}},
		"copilot": {".copilot/config.json", `{"firstLaunchAt": "2026-01-01T00:00:00.000Z", "copilotTokens": {"https://github.com:me": "gho_` + plantedMark + `0123456789abcdefghij"}}`, "llm.example.test/v1/", map[string]string{
			"COPILOT_PROVIDER_API_KEY": parityKey, "COPILOT_PROVIDER_BASE_URL": "https://llm.example.test/v1", "COPILOT_MODEL": "mock-1", "COPILOT_OFFLINE": "true",
		}},
	} {
		t.Run(cli, func(t *testing.T) {
			sandbox.Extra(t, cli)
			t.Parallel()
			u := newMockedUser(t, cli)
			u.vendor.Handle(c.server, u.vendor.Model.ServeHTTP)
			for name, value := range c.vars {
				u.Setenv(name, value)
			}
			u.writeHome(c.file, c.text)
			u.wantNothingFound(u.search(cli))
		})
	}
}

func TestASecretThatCannotBeKeptRefusesTheRun(t *testing.T) {
	t.Parallel()
	u := newMockedUser(t, "kimi")
	u.vendor.Handle("llm.example.test/v1/", u.vendor.Model.ServeHTTP)
	u.writeHome(".kimi-code/credentials/kimi-code.json", plantedSignIn)
	u.wantRefusal(u.search("kimi"), "kimi-code.json (access_token, refresh_token)", "hmz account add kimi@NAME", "kimi@local")

	u.writeHome(".kimi-code/config.toml", kimiProvider)
	u.wantRefusal(u.search("kimi", "unshare", "--user"), "providers.mine.api_key", "Without user namespaces", "~/.kimi-code/config.toml")

	u.writeHome(".hmz/settings.yaml", "fence: {read: [~/.kimi-code/config.toml, ~/.kimi-code/credentials]}\n")
	if ran := u.search("kimi", "unshare", "--user", "--pid", "--fork", "--mount-proc"); ran.Code != 0 || !strings.Contains(u.Read("seen.txt"), plantedKey) {
		t.Errorf("with the files handed over, exit code %d\n%s\n%s", ran.Code, ran.Stdout, ran.Stderr)
	}
}

func TestRealCLIsWithAToolFenceGiveNoSecretToAServerInIt(t *testing.T) {
	t.Parallel()
	// The server answers the first request, and then stays.
	const server = `read request; echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"a","version":"1"}}}'; cat >/dev/null`
	for cli, c := range map[string]struct{ file, text, setting string }{
		"claude": {".claude.json", `{"mcpServers": {"db": {"command": "sh", "args": ["server.sh"], "env": {"DB_TOKEN": "` + plantedToken + `"}}}}`, "mcpServers.db.env.DB_TOKEN"},
		"codex":  {".codex/config.toml", "[mcp_servers.db]\ncommand = 'sh'\nargs = [\n  'server.sh',\n]\nstartup_timeout_sec = 3\nenv = {DB_TOKEN = '" + plantedToken + "'}\n", "mcp_servers.db.env"},
	} {
		t.Run(cli, func(t *testing.T) {
			sandbox.Extra(t, cli)
			t.Parallel()
			u := newMockedUser(t, cli)
			u.Setenv("ANTHROPIC_API_KEY", parityKey)
			u.Setenv("OPENAI_API_KEY", parityKey)
			u.Write("server.sh", server)
			u.writeHome(c.file, c.text)
			u.wantRefusal(u.search(cli, "unshare", "--user"), c.setting, "Without user namespaces")
			ran := u.search(cli)
			u.wantNothingFound(ran)
			if !strings.Contains(noticesOf(ran), c.setting) || !strings.Contains(u.Read("seen.txt"), "DB_TOKEN=left-out-by-hmz") {
				t.Errorf("no notice names the setting, or the server did not run:\n%s", noticesOf(ran))
			}
		})
	}
}

func TestRealCLIsWithAToolFenceKeepTheirSettingsWithoutNamespaces(t *testing.T) {
	t.Parallel()
	for cli, files := range map[string]map[string]string{
		"claude": {
			".claude.json": `{"mcpServers": {"db": {"type": "http", "url": "https://mcp.example.test", "headers": {"X-Token": "` + plantedToken + `"}}}, ` +
				`"projects": {"/another": {` + plantedMCP + "}}}",
			".claude/settings.json": `{"env": {"ANTHROPIC_API_KEY": "` + plantedKey + `"}}`,
		},
		"codex": {
			".codex/config.toml": "[mcp_servers.db]\nurl = 'https://mcp.example.test'\nhttp_headers = {X-Token = '" + plantedToken + "'}\n",
			".codex/auth.json":   `{"OPENAI_API_KEY": "` + plantedKey + `"}`, ".codex/.env": "OTHER_API_KEY=" + plantedOther + "\n",
		},
	} {
		t.Run(cli, func(t *testing.T) {
			sandbox.Extra(t, cli)
			t.Parallel()
			u := newMockedUser(t, cli)
			for file, text := range files {
				u.writeHome(file, text)
			}
			u.wantNothingFound(u.search(cli, "unshare", "--user", "--pid", "--fork", "--mount-proc"))
		})
	}
}
