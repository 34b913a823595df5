package e2e

import (
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

const (
	bedrockHost = "bedrock-runtime.eu-west-2.amazonaws.com"
	mantleHost  = "bedrock-mantle.eu-west-2.api.aws"
	vertexHost  = "europe-west1-aiplatform.googleapis.com"
	foundryHost = "team.services.ai.azure.com"
	signedBy    = " AWS4-HMAC-SHA256 Credential="
	cloudSecret = "made-up-cloud-secret"
	offlineRole = `online = "none"`
)

// newCloudUser is signed in to each cloud, with secrets that no command may read.
func newCloudUser(t *testing.T, cli string) mockedUser {
	t.Helper()
	u := newMockedUser(t, cli)
	u.Env = append(u.Env, vendormock.NoMetadata()...)
	u.Setenv("CLAUDE_CODE_MAX_RETRIES", "0")
	u.vendor.ServeClouds("eu-north-1", bedrockHost, mantleHost, vertexHost, foundryHost)
	u.writeHome(".aws/config", `[default]
region = eu-west-2
[profile team]
region = eu-west-2
[profile sso]
region = eu-west-2
sso_session = firm
sso_account_id = 111122223333
sso_role_name = coder
[sso-session firm]
sso_region = eu-north-1
sso_start_url = https://firm.example.test/start
`)
	keys := "[%s]\naws_access_key_id = %s\naws_secret_access_key = " + cloudSecret + "\n"
	u.writeHome(".aws/credentials", fmt.Sprintf(keys+keys, "default", "AKIDDEFAULT", "team", "AKIDTEAM"))
	u.writeHome("keys/aws", fmt.Sprintf(keys, "default", "AKIDMOVED"))
	u.writeHome(fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("firm"))), `{"accessToken": "made-up", "expiresAt": "2099-01-01T00:00:00Z"}`)
	google := `{"type": "authorized_user", "client_id": "made-up", "client_secret": "made-up", "refresh_token": "` + cloudSecret + `"}`
	u.writeHome(".config/gcloud/application_default_credentials.json", google)
	u.writeHome("keys/google.json", google)
	u.writeHome(".azure/msal_token_cache.json", cloudSecret)
	t.Cleanup(func() {
		saw := func(text string) bool {
			return slices.ContainsFunc(u.vendor.Model.Requests(), func(r testmodel.Request) bool { return r.Said(testmodel.ToolResult, text) })
		}
		if !saw(".aws") || saw(cloudSecret) {
			t.Error("the agent must try to read the clouds' sign-ins, and fail")
		}
	})
	return u
}

// One case of each cloud is in claude's settings. The rest run only under `make test-clis`.
func TestClaudeReachesItsCloudInTheFence(t *testing.T) {
	t.Parallel()
	type vars = map[string]string
	bedrock := func(more ...string) []string { return append(more, "CLAUDE_CODE_USE_BEDROCK=1") }
	vertex := func(more ...string) []string {
		return append(more, "CLAUDE_CODE_USE_VERTEX=1", "CLOUD_ML_REGION=europe-west1", "ANTHROPIC_VERTEX_PROJECT_ID=team")
	}
	foundry := func(more ...string) []string {
		return append(more, "CLAUDE_CODE_USE_FOUNDRY=1", "ANTHROPIC_FOUNDRY_RESOURCE=team")
	}
	for name, c := range map[string]struct {
		common     bool
		env, shell []string
		says, gets string
	}{
		"Bedrock by SSO": {true, bedrock("AWS_PROFILE=sso"), nil, "Amazon Bedrock with the AWS profile sso", bedrockHost + signedBy + vendormock.SSOKeyID},
		"Bedrock by a moved file": {true, bedrock("AWS_SHARED_CREDENTIALS_FILE=~/keys/aws"), nil,
			"Amazon Bedrock with your default AWS sign-in", bedrockHost + signedBy + "AKIDMOVED"},
		"Bedrock by exported keys": {true, bedrock(), []string{"AWS_ACCESS_KEY_ID=AKIDEXPORTED", "AWS_SECRET_ACCESS_KEY=" + cloudSecret},
			"Amazon Bedrock with the key in AWS_ACCESS_KEY_ID", bedrockHost + signedBy + "AKIDEXPORTED"},
		"Bedrock by a profile over keys": {false, bedrock("AWS_PROFILE=team"), []string{"AWS_ACCESS_KEY_ID=AKIDEXPORTED", "AWS_SECRET_ACCESS_KEY=" + cloudSecret},
			"Amazon Bedrock with the AWS profile team", bedrockHost + signedBy + "AKIDTEAM"},
		"Mantle by its key": {false, []string{"CLAUDE_CODE_USE_MANTLE=1"}, []string{"AWS_BEARER_TOKEN_BEDROCK=for-bedrock"},
			"Amazon Bedrock with the key in AWS_BEARER_TOKEN_BEDROCK", mantleHost + " for-bedrock"},
		"Vertex by gcloud": {true, vertex(), nil, "Google Vertex AI with your default Google sign-in", vertexHost + " " + vendormock.GoogleToken},
		"Vertex by a file": {false, vertex("GOOGLE_APPLICATION_CREDENTIALS=~/keys/google.json"), nil,
			"Google Vertex AI with the file in GOOGLE_APPLICATION_CREDENTIALS", vertexHost + " " + vendormock.GoogleToken},
		"Foundry by its key": {true, foundry(), []string{"ANTHROPIC_FOUNDRY_API_KEY=for-foundry"},
			"Microsoft Foundry with the key in ANTHROPIC_FOUNDRY_API_KEY", foundryHost + " for-foundry"},
		"Foundry by a client's secret": {false, foundry("AZURE_TENANT_ID=firm", "AZURE_CLIENT_ID=coder"), []string{"AZURE_CLIENT_SECRET=" + cloudSecret},
			"Microsoft Foundry with the key in AZURE_CLIENT_SECRET", foundryHost + " " + vendormock.AzureToken},
	} {
		for _, where := range []string{"settings", "shell"} {
			t.Run(name+" in the "+where, func(t *testing.T) {
				roles := []paidRole{{agent: "claude", says: c.says, gets: c.gets, grant: offlineRole}}
				if !c.common || where == "shell" {
					sandbox.Extra(t, "claude")
					roles = append(roles, paidRole{agent: "claude@local", says: c.says, gets: c.gets})
				}
				t.Parallel()
				u := newCloudUser(t, "claude")
				u.vendor.SignInClaude(u.Home, "")
				u.Env = append(u.Env, c.shell...)
				settings := vars{}
				for _, variable := range c.env {
					name, value, _ := strings.Cut(strings.Replace(variable, "~", u.Home, 1), "=")
					if where == "shell" {
						u.Setenv(name, value)
					} else {
						settings[name] = value
					}
				}
				text, _ := json.Marshal(map[string]vars{"env": settings}) // strings
				u.writeHome(".claude/settings.json", string(text))
				read := `CALL<<Read {"file_path": "` + u.Home + `/keys/%s"}>>`
				u.payFor(roles, fmt.Sprintf(read, "aws"), fmt.Sprintf(read, "google.json"))
			})
		}
	}
}

func TestCodexReachesBedrockInTheFence(t *testing.T) {
	t.Parallel()
	u := newCloudUser(t, "codex")
	u.vendor.SignInCodex(filepath.Join(u.Home, ".codex"))
	u.writeHome(".codex/config.toml", `model_provider = "amazon-bedrock"`)
	u.addAccount("codex@aws", "", "--way", "bedrock", "--set", "AWS_REGION=eu-west-2", "--set", "AWS_PROFILE=team")
	u.payFor([]paidRole{
		{agent: "codex@aws", says: "Amazon Bedrock with the AWS profile team (codex@aws)", gets: mantleHost + signedBy + "AKIDTEAM", grant: offlineRole},
		{agent: "codex", says: "Amazon Bedrock with your default AWS sign-in", gets: mantleHost + signedBy + "AKIDDEFAULT"},
	})
}
