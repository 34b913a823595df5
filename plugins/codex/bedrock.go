package main

import (
	"cmp"
	"maps"
	"slices"

	"hmz.local/sdk/plugin"
)

const bedrock = "amazon-bedrock"

// bedrockHosts gives the server for each of codex's providers at Amazon.
var bedrockHosts = map[string]string{
	bedrock:                  "bedrock-mantle.{region}.api.aws",
	"amazon-bedrock-runtime": "bedrock-runtime.{region}.amazonaws.com",
}

// bedrockUse lets codex hold its AWS keys, since the gateway cannot sign requests for Amazon. The region and the profile in
// config.toml outrank the variables.
func bedrockUse(survey plugin.Survey, provider providerConfig, id string) plugin.KeyUse {
	env := maps.Clone(survey.Env)
	env["AWS_REGION"] = cmp.Or(provider.AWS.Region, env["AWS_REGION"])
	env["AWS_PROFILE"] = cmp.Or(provider.AWS.Profile, env["AWS_PROFILE"])
	aws := plugin.ReadAWS(env)
	use := plugin.KeyUse{
		Held:   slices.Concat(plugin.AWSKeys, []string{plugin.BedrockKey}, survey.Variables),
		Unused: survey.Set(manifest.KeyVariables()...),
		Payer:  plugin.Payer{Words: "Amazon Bedrock with " + aws.By},
		Reach:  aws.Reach,
	}
	use.Reach.Add(plugin.Reach{Hosts: plugin.InRegion(aws.Region, bedrockHosts[id])})
	use.Reach.Add(plugin.ReachOf(provider.URL))
	return use
}
