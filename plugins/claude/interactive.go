package main

import "hmz.local/sdk/plugin"

var interactive = &plugin.Interactive{
	Args:  []string{"--resume={id}", "--permission-mode=default"},
	Model: []string{"--model={model}"},
	Note:  []string{"--append-system-prompt={note}", "--system-prompt-snapshot=off"}, // or it would reuse the prompt that it began with
	// An account shares the user's settings, whose key would outrank its sign-in.
	SignIn: plugin.Addition{Args: []string{
		`--settings={"apiKeyHelper":"","env":{"` + apiKey + `":"","` + authToken + `":"","` + baseURL + `":""}}`,
	}},
	Server: &plugin.Addition{Args: []string{`--settings={"apiKeyHelper":"","env":{"` + baseURL + `":"{url}"}}`}},
	// No settings file then chooses a key, a server or a model.
	Key: plugin.Addition{Env: map[string]string{"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1"}},
}
