package opencode

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// provider is what the CLI calls an account's own server.
const provider = "humanize"

type object = map[string]any

// environment returns the variables for each start of the CLI, and the spec with what
// is left to choose over the protocol.
func (c CLI) environment(ctx context.Context, host plugin.Host, spec plugin.Spec) (map[string]string, plugin.Spec, error) {
	env, config := map[string]string{c.Prefix + "DISABLE_AUTOUPDATE": "1", c.Prefix + "SERVER_PASSWORD": ""}, object{}
	maps.Copy(env, c.Env)
	if !c.Unguarded { // or any user of the machine could run commands through its server
		env[c.Prefix+"SERVER_PASSWORD"] = rand.Text()
	}
	// A sub-agent's request for permission never comes over ACP, so it would wait for ever.
	permission := object{"external_directory": "allow", "doom_loop": "allow"}
	if len(spec.MCP) > 0 {
		config["experimental"] = object{"mcp_timeout": 2_000_000_000}
	}
	var err error
	if spec.Endpoint.URL != "" || spec.Sets(c.Gateway+"URL") {
		spec, err = c.useServer(spec, env, config)
	}
	if err == nil && spec.HasAccount() {
		permission["read"] = "allow" // this covers .env files too; under an account there is no rule of the user's to override
		err = c.isolateSettings(ctx, host, spec, env, config)
	}
	useRoutes(spec, config)
	if c.EffortInModel && spec.Effort != "" {
		if spec.Model == "" {
			return nil, spec, failure.New(failure.Unsupported, "%s takes an effort only with a model; write %[1]s/PROVIDER/MODEL:%s", spec.Name, spec.Effort)
		}
		spec.Model += "/" + spec.Effort
		spec.Effort = ""
	}
	env[c.Prefix+"PERMISSION"] = encode(permission)
	if len(config) > 0 {
		env[c.Prefix+"CONFIG_CONTENT"] = encode(config)
	}
	return env, spec, err
}

// useServer makes the account's server the only provider, and its model the only model.
func (c CLI) useServer(spec plugin.Spec, env map[string]string, config object) (plugin.Spec, error) {
	variable := func(name string) string { return "{env:" + c.Gateway + name + "}" }
	model := strings.TrimPrefix(spec.Model, provider+"/")
	switch {
	case strings.ContainsAny(model, `{}"\`): // the CLI fills in {file:…} anywhere in its settings
		return spec, failure.New(failure.Unsupported, "%q cannot name a model for %s; leave out the braces, quotes and backslashes", model, spec.Name)
	case model != "":
		env[c.Gateway+"MODEL"] = model
	case !spec.Sets(c.Gateway + "MODEL"):
		return spec, failure.New(failure.Unsupported, "%s does not know this server's models; name one, or give the account --models", spec.Name)
	}
	if spec.Endpoint.URL != "" {
		env[c.Gateway+"URL"], env[c.Gateway+"KEY"] = spec.Endpoint.URL+"/v1", spec.Endpoint.Token
	}
	entry := object{"id": variable("MODEL")}
	if spec.Effort != "" {
		entry["options"] = object{"reasoningEffort": spec.Effort}
	}
	if model == "" {
		model = "default"
	}
	spec.Model = provider + "/" + model
	spec.Effort = ""
	config["model"], config["small_model"] = spec.Model, spec.Model
	config["enabled_providers"] = []string{provider}
	config["provider"] = object{provider: object{
		"npm": "@ai-sdk/openai-compatible", "models": object{model: entry},
		"options": object{"baseURL": variable("URL"), "apiKey": variable("KEY")},
	}}
	env[c.Prefix+"DISABLE_MODELS_FETCH"] = "1"
	return spec, nil
}

// isolateSettings makes the CLI read only hmz's settings under an account. The user's could hold another key, and the
// repository's could send the account's key to any server.
func (c CLI) isolateSettings(ctx context.Context, host plugin.Host, spec plugin.Spec, env map[string]string, config object) error {
	if file := c.projectPlugin(spec.Workdir); file != "" {
		return failure.New(failure.Unsupported, "%s would run a plugin from %s, which could use the account's key; remove that, or use %[1]s with no account", spec.Name, file)
	}
	var folder string
	for name, content := range map[string]string{
		// With these the CLI finds nothing to write there, and nothing to fetch from npm.
		"node_modules/.keep": "", ".gitignore": "",
		"package-lock.json": `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*","@mimo-ai/plugin":"*"}}}}`,
	} {
		name = "/" + c.App + "/" + name
		file, err := host.WriteScratch(ctx, "config"+name, []byte(content))
		if err != nil {
			return err
		}
		folder = strings.TrimSuffix(file, name)
	}
	env["XDG_CONFIG_HOME"], env["XDG_STATE_HOME"] = folder, path.Join(spec.Home, "state")
	env[c.Prefix+"TEST_HOME"] = folder // the only switch for ~/.opencode
	env[c.Prefix+"DISABLE_PROJECT_CONFIG"] = "1"
	if !strings.Contains(spec.Workdir, "{") { // that switch also drops the repository's instructions
		config["instructions"] = []string{path.Join(spec.Workdir, "AGENTS.md")}
	}
	config["agent"] = object{"title": object{"disable": true}} // its tokens are in no export
	if config["provider"] == nil {
		servers := object{}
		for name, variable := range map[string]string{"anthropic": anthropicURL, "google": geminiURL} {
			if spec.Sets(variable) {
				servers[name] = object{"options": object{"baseURL": "{env:" + variable + "}"}}
			}
		}
		config["provider"] = servers
	}
	return nil
}

func encode(value object) string {
	text, _ := json.Marshal(value) // strings, numbers and maps of them
	return string(text)
}

// projectPlugin returns a file, between workdir and its repository's root, that makes the CLI load
// a plugin, or "". opencode has a second loader of these, which no switch turns off.
func (c CLI) projectPlugin(workdir string) string {
	// A JSON escape could spell the key "plugin", so an escaped letter counts as a match too.
	listsOne := regexp.MustCompile(`"plugins?"\s*(/|:\s*(/|\[\s*[^\s\]]))|\\u00[67]`)
	own := "." + c.App + "/"
	for dir, _ := filepath.EvalSymlinks(workdir); dir != ""; dir = filepath.Dir(dir) {
		folder := os.DirFS(dir)
		for _, pattern := range []string{"plugin/*.[jt]s", "plugins/*.[jt]s"} {
			if found, _ := fs.Glob(folder, own+pattern); len(found) > 0 {
				return filepath.Join(dir, found[0])
			}
		}
		for _, name := range []string{c.App + ".json", c.App + ".jsonc", own + c.App + ".json", own + c.App + ".jsonc"} {
			if info, err := fs.Stat(folder, name); err != nil || !info.Mode().IsRegular() {
				continue
			}
			if text, _ := fs.ReadFile(folder, name); listsOne.Match(text) { // what hmz cannot read, the CLI cannot either
				return filepath.Join(dir, name)
			}
		}
		if _, err := fs.Stat(folder, ".git"); err == nil || dir == filepath.Dir(dir) {
			break
		}
	}
	return ""
}
