package settings

import (
	"strings"
	"testing"
)

func TestConsent(t *testing.T) {
	scopesOf := func(text string) (Scopes, error) {
		saved(t, "settings.yaml", text)
		loaded, err := Load()
		if err != nil {
			return Scopes{}, err
		}
		return loaded.Scopes, nil
	}
	scopes, err := scopesOf("agent: {connectors: true}\nroles: {reviewer: {connectors: false, trust_project: true}, actor: {connectors: }}\n")
	if err != nil {
		t.Fatal(err)
	}
	for role, want := range map[string]Consent{"reviewer": {TrustProject: true}, "actor": {Connectors: true}, "other": {Connectors: true}} {
		if got := scopes.Consent(role); got != want {
			t.Errorf("%s has %+v, want %+v", role, got, want)
		}
	}
	if got := (Scopes{}).Consent("actor"); got != (Consent{}) {
		t.Errorf("with no settings a role has %+v", got)
	}
	if _, err := scopesOf("roles: {actor: {connectors: [mail]}}\n"); err == nil || !strings.Contains(err.Error(), "roles.actor.connectors must be true or false") {
		t.Errorf("a list gave %v", err)
	}
}
