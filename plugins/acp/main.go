// Command hmz-plugin-acp is hmz's adapter for any agent that speaks the Agent
// Client Protocol. It serves the CLIs that a user adds under `clis` in the settings.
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

	Efforts: []string{"*"},
	// An agent says only once it runs whether it can resume, fork or take tools.
	// There is no usage: some count the conversation, and some only the last request.
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanFork, plugin.CanInterrupt, plugin.CanMCP},
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	if spec.Endpoint != (plugin.Endpoint{}) {
		return nil, failure.New(failure.Unsupported, "hmz cannot point %s at a model server; do that in the CLI's own configuration", spec.Name)
	}
	return acp.Open(ctx, host, spec, acp.Quirks{})
}

func main() { plugin.Serve(manifest, open) }
