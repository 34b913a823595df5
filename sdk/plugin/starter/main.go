// Command hmz-plugin-starter is an adapter for hmz.
//
// As `hmz plugin new` writes it, it drives the stand-in of standin.go, so that
// its tests pass at once. To make it yours, give your CLI's facts here,
// speak its protocol in session.go, and delete standin.go.
package main

import (
	"os"

	"hmz.local/sdk/plugin"
)

var manifest = plugin.Manifest{
	Name:        "starter",
	Version:     "0.1.0",
	Description: "A new adapter, which still drives its stand-in",

	Program:     "hmz-plugin-starter", // your CLI's executable
	VersionArgs: []string{"standin", "--version"},
	Install:     "go install .",
	Tested:      []string{"0.1.0"},

	Home:     plugin.Home{Default: "~/.hmz-standin"},
	Sessions: []string{"{id}.json"},

	Hushed:   []string{"STANDIN_URL", "STANDIN_KEY"},
	Endpoint: "STANDIN_URL",
	Dialect:  plugin.ChatCompletions,

	// Each one that you declare turns on its checks in the conformance suite.
	Capabilities: []plugin.Capability{plugin.CanResume, plugin.CanInterrupt, plugin.CanCount},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "standin" {
		os.Exit(standin(os.Args[2:]))
	}
	plugin.Serve(manifest, open) // if your CLI keeps logs, add plugin.WithTracer
}
