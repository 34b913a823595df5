// Command hmz-plugin-dsh is hmz's adapter for DeepSeek Harness. It holds one dsh
// for each conversation, and speaks JSON-RPC with a plugin that it loads there.
//
// dsh has no mode for many turns on standard input, hence the plugin, bridge.mjs. It uses dsh's
// plugin API, which is not yet stable. A resumed conversation keeps the folder that it began in.
//
// dsh finds its key itself, under the name in llm-deepseek.apiKeyEnv or else DEEPSEEK_API_KEY. It
// looks in the environment, .credentials.yaml, the project's .env and the home's .env, in that
// order. llm-deepseek.baseURL outranks DEEPSEEK_BASE_URL, and dsh refuses to start if a .env file
// sets that variable.
//
// The trace does not mark a failed command, since dsh does not, and it lacks a sub-agent's work,
// whose log the epic does not keep.
//
// Never run: a veto in a sub-agent, other providers, web search, background jobs, compaction, a
// lost connection, a resume in another folder, and efforts other than max.
package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

const baseURL = "DEEPSEEK_BASE_URL"

var askKey = plugin.AskKey("DEEPSEEK_API_KEY")

var manifest = plugin.Manifest{
	Name:        "dsh",
	Version:     "0.1.0",
	Description: "DeepSeek Harness, by DeepSeek",
	Aliases:     []string{"deepseek-harness"},

	Program:     "dsh",
	VersionArgs: []string{"--version"},
	// npm cannot resolve dsh's peers by itself, and dsh does not start on the newest cordis.
	Install: "npm install --prefix ~/.local/dsh --legacy-peer-deps @deepseek-ai/{dsh@0.1.0-rc.8,cordis@4.0.1} " +
		"@deepseek-ai/cordis-plugin-{hmr@1.0.16,loader@1.0.2,include@1.0.6,timer@1.1.3,group@1.0.1} " +
		"@deepseek-ai/dsh-{anonymous-user-id,atomic-write,bash-local,code-runtime,compaction,fs,invariants,output-retention," +
		"sandbox,scope,session-telemetry,session-title-llm,shell,spill,subagent-in-process-driver,timeout,workflow}@0.1.0-rc.8 " +
		"&& export PATH=~/.local/dsh/node_modules/.bin:$PATH",
	Tested: []string{"0.1.0-rc.8"},

	Home:        plugin.Home{Env: "DSH_HOME", Default: "~/.dsh"},
	Sessions:    []string{sessionsDir + "/*/{id}"},
	Credentials: []string{"home/.credentials.yaml", "home/.env"},
	// profiles/ cannot be read-only as a whole: at each start dsh writes the list of plugins anew, and repairs its links to them.
	Config: []string{
		"home/settings.yaml", "home/.credentials.yaml", "home/.env", "home/cordis.patch.yml", "home/profiles/web",
		"home/profiles/headless/package.json", "home/profiles/headless/cordis.patch.yml", "home/profiles/headless/node_modules",
		"home/AGENTS.md", "home/skills", "home/.agent-presets",
		"work/.dsh/skills", "work/.agents/skills",
	},
	Seeds: map[string]string{
		"home/profiles/headless/cordis.patch.yml": "[]\n",
		"home/profiles/headless/package.json": `{"name": "dsh-profile-headless", "private": true, "dependencies": {},
  "dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-headless"]}}}
`,
	},
	SeedDefault: true,
	Reads:       []string{"user/.agents"},

	// Nothing exported in the shell may outrank an account. Serve adds what the ways and keys use.
	Hushed: []string{searchURL, "DSH_GATEWAY_API"},
	Ways: []plugin.Way{
		{Name: "key", Help: "a DeepSeek API key", Asks: []plugin.Ask{askKey}},
		{Name: "openai-gateway", Help: "another server of the Chat Completions API", Asks: []plugin.Ask{
			{Variable: baseURL, Prompt: "The server's URL, with its /v1"}, askKey,
		}},
	},
	Keys: []plugin.Key{{Variable: askKey.Variable, Bearer: true}},
	// Not settings.yaml or cordis.patch.yml, which can choose another provider.
	Shared: []string{"AGENTS.md", "skills", ".agent-presets"},

	Endpoint:   baseURL,
	DefaultURL: "https://api.deepseek.com",
	Dialect:    plugin.ChatCompletions,
	Hosts:      []string{"api.deepseek.com"},

	Skills:          ".",
	Efforts:         []string{"off", "low", "high", "max"},
	WatchdogSeconds: 360, // dsh gives up on a silent model after 300
	Capabilities: []plugin.Capability{
		plugin.CanResume, plugin.CanSteer, plugin.CanInterrupt, plugin.CanCount, plugin.CanMCP, plugin.PreToolUse,
	},
}

func main() { plugin.Serve(manifest, open, plugin.WithTracer(trace), plugin.WithKeys(keyUse)) }

const searchURL = "DEEPSEEK_SEARCH_BASE_URL"

// keyUse routes the model and the web search, which have one key and two servers.
func keyUse(survey plugin.Survey) plugin.KeyUse {
	files := survey.InHome("settings.yaml", ".credentials.yaml", "cordis.patch.yml")
	if plugin.SettingsMatch(`baseURL|_BASE_URL`, files...) { // that may be where the key goes
		use := manifest.GoDirect()
		use.Spare = spareKeys(survey)
		return use
	}
	use := manifest.RouteByVariable(survey, manifest.DefaultURL)
	use.Spare = spareKeys(survey)
	if stored := storedKey(survey); len(stored) > 0 {
		address := cmp.Or(survey.Env[baseURL], manifest.DefaultURL)
		use.Routes = []plugin.Route{{Name: manifest.Name, URL: address, Variable: baseURL, Written: stored}}
	}
	if len(use.Routes) > 0 {
		address := cmp.Or(survey.Env[searchURL], manifest.DefaultURL+"/anthropic/v1")
		search := plugin.Route{Name: "search", URL: address, Keys: use.Routes[0].Keys, Written: use.Routes[0].Written, Variable: searchURL}
		use.Routes = append(use.Routes, search)
	}
	return use
}

// spareKeys returns the stored keys that an exported one outranks, or that no setting refers to.
func spareKeys(survey plugin.Survey) []plugin.WrittenKey {
	return survey.WrittenWhere(func(key plugin.WrittenKey) bool {
		name := key.Setting[len(key.Setting)-1]
		isUsed := name == askKey.Variable || name != strings.ToUpper(name) || slices.Contains(slices.Collect(maps.Values(survey.Settings)), name)
		return !isUsed || survey.Env[name] != ""
	})
}

// storedKey returns the key in .credentials.yaml and in .env, if dsh will use one of those.
// It will not if a key is exported, or if its settings name an apiKeyEnv.
func storedKey(survey plugin.Survey) []plugin.WrittenKey {
	if survey.Account || len(survey.Set(askKey.Variable)) > 0 || plugin.SettingsMatch(`apiKeyEnv`, survey.InHome("settings.yaml", "cordis.patch.yml")...) {
		return nil
	}
	if plugin.SettingsMatch(`_BASE_URL`, survey.InHome(".env")...) {
		return nil
	}
	return survey.WrittenWhere(func(key plugin.WrittenKey) bool { return key.Is(askKey.Variable) || key.Is("refs."+askKey.Variable) })
}
