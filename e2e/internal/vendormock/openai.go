package vendormock

import (
	"encoding/base64"
	"encoding/json"
	"path/filepath"
	"time"
)

const chatGPTAccount = "33333333-3333-4333-8333-333333333333"

// SignInCodex writes a ChatGPT sign-in into codex's home, such as ~/.codex.
func (v *Vendor) SignInCodex(codexHome string) {
	v.t.Helper()
	tokens := v.codexTokens()
	tokens["account_id"] = chatGPTAccount
	v.store(filepath.Join(codexHome, "auth.json"), object{"auth_mode": "chatgpt", "last_refresh": time.Now().UTC(), "tokens": tokens})
}

// codexTokens returns JWTs that nobody has signed. The access token has [Mark] where the signature would be.
func (v *Vendor) codexTokens() object {
	unsigned := jwtPart(object{"alg": "none", "typ": "JWT"}) + "." + jwtPart(object{
		"email": email, "exp": time.Now().Add(tokenLife).Unix(),
		"https://api.openai.com/auth": object{"chatgpt_plan_type": "pro", "chatgpt_account_id": chatGPTAccount, "chatgpt_user_id": "user-mock"},
	}) + "."
	access, refresh := v.tokens.issue(unsigned)
	return object{"id_token": unsigned + "none", "access_token": access, "refresh_token": refresh}
}

func jwtPart(claims object) string {
	text, _ := json.Marshal(claims) // plain data
	return base64.RawURLEncoding.EncodeToString(text)
}

func (v *Vendor) routeOpenAI() {
	const backend = "chatgpt.com/backend-api"
	v.Handle("api.openai.com/v1/", v.signedIn(v.askModel))
	v.Handle(backend+"/codex/responses", v.signedIn(v.askModel))
	v.Handle("auth.openai.com/oauth/token", v.refresher(v.codexTokens))
	account := object{
		"id": chatGPTAccount, "plan_type": "pro", "structure": "personal",
		"workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT",
	}
	v.Handle(backend+"/wham/accounts/check", v.signedIn(always(object{
		"accounts": []object{account}, "account_ordering": []string{chatGPTAccount}, "default_account_id": chatGPTAccount,
	})))
	v.Handle(backend+"/ps/mcp", v.signedIn(v.mail.serve))
}
