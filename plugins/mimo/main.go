// Command hmz-plugin-mimo is hmz's adapter for MiMo Code, a fork of opencode. It
// follows the maker's source, and has never been run on mimo itself.
//
// The source is XiaomiMiMo/MiMo-Code, at several commits. The tests run the real opencode under
// mimo's name and variables; see package hmz.local/sdk/plugin/family/opencode for the driver.
//
// mimo ends a failed turn as if all were well, so failures come only from the export. Sub-agents
// share the conversation's export, and one that works on after a turn is counted with the next.
package main

import (
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/family/opencode"
)

var cli = opencode.CLI{
	App: "mimocode", Prefix: "MIMOCODE_", Gateway: "MIMO_GATEWAY_", Unguarded: true, EffortInModel: true,
	Env: map[string]string{
		"MIMOCODE_DISABLE_CLAUDE_CODE": "1", // it would read claude's sign-in file, which the fence hides
		"MIMOCODE_HOME":                "",  // it would outrank XDG_DATA_HOME
	},
}

var manifest = plugin.Manifest{
	Name:        "mimo",
	Version:     "0.1.0",
	Description: "MiMo Code, by Xiaomi",
	Aliases:     []string{"mimocode", "mimo-code"},

	Program: "mimo",
	Install: "npm install -g @mimo-ai/cli",

	// The family adds its own, and Serve what the ways use.
	Hushed: []string{"AWS_BEARER_TOKEN_BEDROCK", "GROK_CODE_XAI_API_KEY", "MIMOCODE_HOME", "MIMO_API_KEY", "MIMO_GATEWAY_API"},
	Config: []string{"work/.opencode", "work/.mimocode/workflows", "work/.claude/workflows", "work/.claude/commands"},
	Hosts: []string{
		"api.xiaomimimo.com", "token-plan-cn.xiaomimimo.com", "token-plan-sgp.xiaomimimo.com", "token-plan-ams.xiaomimimo.com",
	},
	Ways: []plugin.Way{opencode.KeyWay("key", "Xiaomi's MiMo platform", "XIAOMI_API_KEY")},
}

func main() { cli.Serve(manifest) }
