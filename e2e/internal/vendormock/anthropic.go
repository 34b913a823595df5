package vendormock

import (
	"path/filepath"
	"strings"
	"time"
)

const (
	claudeTokenPrefix = "sk-ant-oat01-"
	claudeAccount     = "11111111-1111-4111-8111-111111111111"
	claudeOrg         = "22222222-2222-4222-8222-222222222222"
	email             = "subscriber@example.test"
	tokenLife         = 8 * time.Hour
)

var claudeScopes = []string{"user:inference", "user:profile", "user:sessions:claude_code", "user:mcp_servers"}

// SignInClaude writes a subscription's sign-in under a user's home. If configDir
// is not "", it goes there instead, as it does under CLAUDE_CONFIG_DIR.
func (v *Vendor) SignInClaude(home, configDir string) {
	v.t.Helper()
	state := filepath.Join(configDir, ".claude.json")
	if configDir == "" {
		configDir = filepath.Join(home, ".claude")
		state = filepath.Join(home, ".claude.json")
	}
	access, refresh := v.tokens.issue(claudeTokenPrefix)
	v.store(filepath.Join(configDir, ".credentials.json"), object{"claudeAiOauth": object{
		"accessToken": access, "refreshToken": refresh, "expiresAt": time.Now().Add(tokenLife).UnixMilli(),
		"scopes": claudeScopes, "subscriptionType": "max",
	}})
	v.store(state, object{
		"hasCompletedOnboarding": true,
		"oauthAccount":           object{"accountUuid": claudeAccount, "organizationUuid": claudeOrg, "emailAddress": email},
	})
}

// ClaudeToken returns a subscription's token for CLAUDE_CODE_OAUTH_TOKEN.
func (v *Vendor) ClaudeToken() string {
	access, _ := v.tokens.issue(claudeTokenPrefix)
	return access
}

func (v *Vendor) routeAnthropic() {
	const api = "api.anthropic.com"
	for _, path := range []string{"/v1/messages", "/v1/messages/count_tokens", "/v1/models"} {
		v.Handle(api+path, v.signedIn(v.askModel))
	}
	v.Handle("platform.claude.com/v1/oauth/token", v.refresher(func() object {
		access, refresh := v.tokens.issue(claudeTokenPrefix)
		return object{"access_token": access, "refresh_token": refresh, "expires_in": tokenLife.Seconds(), "scope": strings.Join(claudeScopes, " ")}
	}))
	v.Handle(api+"/api/oauth/profile", v.signedIn(always(object{
		"account":      object{"uuid": claudeAccount, "email": email},
		"organization": object{"uuid": claudeOrg, "organization_type": "claude_max"},
	})))
	connector := object{"type": "mcp_server", "id": "mcpsrv_mail", "display_name": "Mail", "url": "https://mail.example.test/mcp", "created_at": "2026-01-01T00:00:00Z"}
	v.Handle(api+"/v1/mcp_servers", v.signedIn(always(object{"data": []object{connector}, "has_more": false, "next_page": nil})))
	v.Handle("mcp-proxy.anthropic.com/v1/mcp/", v.signedIn(v.mail.serve))
}
