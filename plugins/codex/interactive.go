package main

import "hmz.local/sdk/plugin"

const providerSetting = "--config=model_providers." + endpointProvider

// It has no Note: a resumed thread ignores new instructions, but codex tells the model of its new folder by itself.
var interactive = &plugin.Interactive{
	// A run's thread has no sandbox and asks for no approval, since hmz's fence held it.
	// Its shared server would have neither these settings nor the account's variables.
	Args:   []string{"resume", "{id}", "--no-daemon", "--cd={dir}", "--sandbox=workspace-write", "--ask-for-approval=on-request"},
	Model:  []string{"--model={model}"},
	SignIn: plugin.Addition{Args: []string{"--config=model_provider=" + ownVendor, `--config=openai_base_url=""`}},
	Server: &plugin.Addition{Args: []string{
		"--config=model_provider=" + endpointProvider,
		providerSetting + ".name=" + endpointProvider,
		providerSetting + ".base_url={url}/v1",
		providerSetting + ".wire_api=responses",
	}},
	Key: plugin.Addition{Args: []string{
		providerSetting + ".env_key={variable}",
		"--config=features.shell_snapshot=false", // it would write every variable, and so the key, into the home
	}},
}
