package plugin

import (
	"cmp"
	"path/filepath"
	"strings"
)

// AWSVariables are those whose values [ReadAWS] needs. They belong in Manifest.Surveyed.
var AWSVariables = []string{
	"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL*",
	"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CA_BUNDLE",
}

// BedrockKey is the variable for an API key of Amazon Bedrock's, which outranks every other sign-in there.
const BedrockKey = "AWS_BEARER_TOKEN_BEDROCK"

// AWS is how Amazon's SDKs would sign a CLI in.
type AWS struct {
	Region string // "" if nothing names one
	By     string // the credential, in words for a [Payer]
	Reach  Reach  // for signing in
}

// ReadAWS works out the sign-in from a CLI's variables and from the file of AWS profiles. It reads no file of keys.
func ReadAWS(env map[string]string) AWS {
	content, _ := ReadSettings(cmp.Or(env["AWS_CONFIG_FILE"], filepath.Join(env["HOME"], ".aws", "config"))) // there may be none
	sections := readSections(string(content))
	name := cmp.Or(env["AWS_PROFILE"], "default")
	aws := AWS{Region: cmp.Or(env["AWS_REGION"], env["AWS_DEFAULT_REGION"], sections.profile(name)["region"])}
	for variable, value := range env {
		if strings.HasPrefix(variable, "AWS_ENDPOINT_URL") {
			aws.Reach.Add(ReachOf(value))
		}
	}
	aws.Reach.Add(ReachOf(env["AWS_CA_BUNDLE"]))
	if env[BedrockKey] != "" {
		aws.By = KeyIn(BedrockKey).Words
		aws.Reach.Add(Reach{Reads: []string{"user/.aws/config"}}) // for the region
		aws.Reach.Add(ReachOf(env["AWS_CONFIG_FILE"]))
		return aws
	}
	aws.By = "your default AWS sign-in"
	if env["AWS_PROFILE"] != "" {
		aws.By = "the AWS profile " + name
	} else if env["AWS_ACCESS_KEY_ID"] != "" {
		aws.By = KeyIn("AWS_ACCESS_KEY_ID").Words
	}
	aws.Reach.Add(ReachOf(env["AWS_CONFIG_FILE"], env["AWS_SHARED_CREDENTIALS_FILE"], env["AWS_WEB_IDENTITY_TOKEN_FILE"]))
	aws.Reach.Add(Reach{Reads: []string{"user/.aws"}, Hosts: InRegion(aws.Region, "sts.amazonaws.com", "sts.{region}.amazonaws.com")})
	aws.Reach.Add(sections.reachOf(name))
	return aws
}

// sections are the settings of an INI file, by section and name.
type sections map[string]map[string]string

func (s sections) profile(name string) map[string]string {
	if settings := s["profile "+name]; settings != nil || name != "default" {
		return settings
	}
	return s["default"]
}

// reachOf returns the files and hosts that a profile needs to sign in, with those of each profile that it takes a role from.
func (s sections) reachOf(name string) (r Reach) {
	for seen := map[string]bool{"": true}; !seen[name]; name = s.profile(name)["source_profile"] {
		seen[name] = true
		profile := s.profile(name)
		portal := cmp.Or(s["sso-session "+profile["sso_session"]]["sso_region"], profile["sso_region"])
		r.Add(Reach{Hosts: InRegion(portal, "portal.sso.{region}.amazonaws.com", "oidc.{region}.amazonaws.com")})
		r.Add(Reach{Hosts: InRegion(profile["region"], "sts.{region}.amazonaws.com")})
		r.Add(ReachOf(profile["web_identity_token_file"], profile["endpoint_url"], profile["ca_bundle"]))
	}
	return r
}

// readSections skips what it cannot read, and the indented settings of one service.
func readSections(text string) sections {
	all := sections{}
	var current map[string]string
	nested := false
	for line := range strings.Lines(text) {
		indented := strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
		line = withoutComment(line)
		if title, isTitle := strings.CutPrefix(line, "["); isTitle {
			title = strings.Join(strings.Fields(strings.TrimSuffix(title, "]")), " ")
			if all[title] == nil {
				all[title] = map[string]string{}
			}
			current = all[title]
			nested = false
			continue
		}
		name, value, isSetting := strings.Cut(line, "=")
		if !isSetting || current == nil || nested && indented {
			continue
		}
		value = strings.TrimSpace(value)
		current[strings.TrimSpace(name)] = value
		nested = value == ""
	}
	return all
}

func withoutComment(line string) string {
	line = " " + strings.ReplaceAll(line, "\t", " ")
	line, _, _ = strings.Cut(line, " #")
	line, _, _ = strings.Cut(line, " ;")
	return strings.TrimSpace(line)
}
