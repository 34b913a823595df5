package main

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

const (
	foundryKey   = "ANTHROPIC_FOUNDRY_API_KEY"
	foundryToken = "ANTHROPIC_FOUNDRY_AUTH_TOKEN"
	googleFile   = "GOOGLE_APPLICATION_CREDENTIALS"
)

var (
	bedrockKeys = slices.Concat(plugin.AWSKeys, []string{plugin.BedrockKey})
	// keyFiles are the variables that move a cloud's sign-in.
	keyFiles = []string{"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", googleFile, "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR", "AZURE_FEDERATED_TOKEN_FILE"}
	surveyed = slices.Concat(plugin.AWSVariables, keyFiles, []string{"ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION", "VERTEX_REGION_*", "AZURE_AUTHORITY_HOST"})
)

// A provider is a cloud that claude must reach directly, because hmz's gateway cannot sign in there.
type provider struct {
	variable, name string
	keys           []string // the variables that sign in there
	signIn         func(env map[string]string) cloudSignIn
}

type cloudSignIn struct {
	by      string   // the credential, in words for the user
	regions []string // the first is the main model's
	reach   plugin.Reach
}

// providers are in the order in which claude prefers them.
var providers = []provider{
	{"CLAUDE_CODE_USE_GATEWAY", "your organisation's gateway", nil, func(map[string]string) cloudSignIn { return cloudSignIn{by: "its sign-in"} }},
	{"CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock", bedrockKeys, atAmazon},
	{"CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry", []string{foundryKey, foundryToken, "AZURE_CLIENT_SECRET"}, atMicrosoft},
	{"CLAUDE_CODE_USE_ANTHROPIC_AWS", "Anthropic on AWS", slices.Concat(plugin.AWSKeys, []string{"ANTHROPIC_AWS_API_KEY"}), atAnthropicOnAWS},
	{"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "Anthropic on Google Cloud", nil, atGoogle},
	{"CLAUDE_CODE_USE_MANTLE", "Amazon Bedrock", bedrockKeys, atAmazon},
	{"CLAUDE_CODE_USE_VERTEX", "Google Vertex AI", nil, atGoogle},
}

func isOn(env map[string]string, variable string) bool {
	return plugin.Cloud{Switch: variable}.On(func(name string) string { return env[name] })
}

func switchedOn(env map[string]string) []provider {
	return slices.DeleteFunc(slices.Clone(providers), func(p provider) bool { return !isOn(env, p.variable) })
}

func atAmazon(env map[string]string) cloudSignIn {
	aws := plugin.ReadAWS(env)
	return cloudSignIn{aws.By, []string{aws.Region, env["ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"]}, aws.Reach}
}

func atAnthropicOnAWS(env map[string]string) cloudSignIn {
	if env["ANTHROPIC_AWS_API_KEY"] != "" {
		return cloudSignIn{by: plugin.KeyIn("ANTHROPIC_AWS_API_KEY").Words}
	}
	return atAmazon(env)
}

func atGoogle(env map[string]string) cloudSignIn {
	s := cloudSignIn{by: "your default Google sign-in", regions: []string{env["CLOUD_ML_REGION"]}}
	s.reach = plugin.ReachOf(env[googleFile], env["CLOUDSDK_CONFIG"])
	if env[googleFile] != "" {
		s.by = "the file in " + googleFile
	}
	for name, region := range env {
		if strings.HasPrefix(name, "VERTEX_REGION_") { // the region for one model
			s.regions = append(s.regions, region)
		}
	}
	return s
}

func atMicrosoft(env map[string]string) cloudSignIn {
	s := cloudSignIn{by: "your Azure sign-in", regions: []string{env["ANTHROPIC_FOUNDRY_RESOURCE"]}}
	s.reach = plugin.ReachOf(env["AZURE_CONFIG_DIR"], env["AZURE_FEDERATED_TOKEN_FILE"], env["AZURE_AUTHORITY_HOST"])
	for _, name := range []string{"AZURE_CLIENT_SECRET", foundryKey, foundryToken} { // the later wins
		if env[name] != "" {
			s.by = plugin.KeyIn(name).Words
		}
	}
	return s
}

// cloudReach returns what the fence must open for the clouds that are on.
func cloudReach(env map[string]string) (reach plugin.Reach) {
	for _, p := range switchedOn(env) {
		signIn := p.signIn(env)
		reach.Add(signIn.reach)
		for _, cloud := range manifest.Clouds {
			if cloud.Switch != p.variable {
				continue
			}
			reach.Add(plugin.Reach{Reads: cloud.Reads, Hosts: plugin.ReachOf(env[cloud.Endpoint]).Hosts})
			for _, region := range signIn.regions {
				reach.Add(plugin.Reach{Hosts: plugin.InRegion(cmp.Or(region, signIn.regions[0], cloud.DefaultRegion), cloud.Hosts...)})
			}
		}
	}
	return reach
}

// openClouds returns what the fence must open for a cloud. Only the user's own settings count, since a stranger or an agent may
// have written the project's.
func openClouds(survey plugin.Survey, settings userSettings) (reach plugin.Reach, notes []string) {
	own := over(survey, settings.ownEnv)
	reach = cloudReach(own)
	wanted := reach
	wanted.Add(cloudReach(over(survey, settings.env)))
	if !reflect.DeepEqual(wanted, reach) {
		notes = append(notes, "the project's settings choose a cloud, a region or a profile for claude, which the fence does not open for them; "+
			"move that to your own settings of claude, or add `roles: {ROLE: {trust_project: true}}` to hmz's settings")
	}
	return reach, notes
}
