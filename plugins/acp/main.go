// Command hmz-plugin-acp is hmz's adapter for any agent that speaks the Agent
// Client Protocol. It serves its presets, and the CLIs that a user adds under
// `clis` in the settings, including those that only print an answer.
//
// The presets cline, copilot and gemini were run for real, fenced and offline, with a made-up key.
// copilot leaves out the server's words for a 403, so it fails the conformance suite's check of
// refused although the kind is right. Of added CLIs only opencode was run; session/load and the
// older session/set_model met only a stand-in.
//
// For a CLI that only prints an answer, the host's transcript keeps 16 KiB of each prompt and
// answer and 96 KiB in all: the first turn and the last ones. The answer is the turn's only event,
// and the words of a failure decide its kind.
package main

import (
	"context"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

var manifest = plugin.Manifest{
	Name:        "acp",
	Version:     "0.1.0",
	Description: "any agent that speaks the Agent Client Protocol",
	Generic:     true,
	ServesText:  true,
	Presets:     []plugin.Manifest{cline, copilot, gemini, glm, goose},

	Efforts: anyEffort,
	// An agent says only once it runs whether it can resume, fork or take tools.
	// There is no usage: some count the conversation, and some only the last request.
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanFork, plugin.CanInterrupt, plugin.CanMCP},
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	if spec.Endpoint != (plugin.Endpoint{}) {
		return nil, failure.New(failure.Unsupported, "hmz cannot point %s at a model server; do that in the CLI's own configuration", spec.Name)
	}
	if spec.Text != nil {
		return openText(host, spec)
	}
	// ACP cannot tell the output of an agent's own command from an answer, so no prompt may run one.
	quirks := acp.Quirks{TrimmedCommands: true}
	switch spec.Name {
	case gemini.Name, glm.Name, goose.Name:
	case copilot.Name:
		return openCopilot(ctx, host, spec)
	case cline.Name: // or it may hand the conversation to its hub, a daemon outside the fence
		quirks.Command.Env = map[string]string{"CLINE_SESSION_BACKEND_MODE": "local", "CLINE_NO_AUTO_UPDATE": "1"}
	default:
		quirks.IfSilent = "hmz spoke ACP to it, so if it only prints an answer, give it `protocol: text` in the settings"
	}
	return acp.Open(ctx, host, spec, quirks)
}

func main() { plugin.Serve(manifest, open, plugin.WithKeys(keyUse)) }
