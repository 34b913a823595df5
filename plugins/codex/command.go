package main

import "hmz.local/sdk/plugin"

// command says how to start codex.
func command(spec plugin.Spec) plugin.Command {
	command := plugin.Command{Args: []string{"app-server"}}
	set := func(setting string) { command.Args = append(command.Args, "--config", setting) }
	if spec.Fenced { // codex would unpack its bundled skills into a folder that is read-only in the fence
		set("skills.bundled.enabled=false")
	}
	if spec.HasAccount() { // an account's own arguments come later, and win
		set("model_provider=openai")
		set(`openai_base_url=""`)
		set("features.shell_snapshot=false") // it would write every variable, and so the key, into the home
	}
	for _, setting := range guardSettings(spec) {
		set(setting)
	}
	if hooks := hookSettings(spec); hooks != nil {
		for _, setting := range append(hooks, "features.hooks=true") {
			set(setting)
		}
	}
	if token := gatewayToken(spec); token != "" {
		command.Env = map[string]string{endpointKey: token}
	}
	return command
}
