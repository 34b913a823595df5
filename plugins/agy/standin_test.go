package main

import (
	"slices"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp/acptest"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/plugintest"
)

// The stand-in follows antigravity.google/docs/ide/extensions/acp.
func TestMain(m *testing.M) {
	acptest.Main(m, acptest.CLI{
		Words: []string{"acp", "--dangerously-skip-permissions", "--process-per-session"},
		Yolo:  "--dangerously-skip-permissions", HTTP: "--process-per-session", Resume: true,
		File: ".gemini/antigravity-cli/conversations/{id}.db",
		Keys: map[string]string{"gemini-api-key": "GEMINI_API_KEY"},
	})
}

func TestOnTheStandIn(t *testing.T) {
	subject := acptest.Subject(t, ".")
	t.Run("conformance", func(t *testing.T) { conformance.Test(t, subject) })

	for name, test := range map[string]struct {
		account   bool
		variables []string
		env       string
		payers    []string // none if the turn is refused
	}{
		"the user's sign-in":     {env: keyVar + "=exported", payers: []string{"login"}},
		"an account's key":       {account: true, variables: []string{keyVar}, env: keyVar + "=mine", payers: []string{"mine"}},
		"an account with no key": {account: true, env: keyVar + "="},
		"signed out":             {env: acptest.SignInVar + "="},
	} {
		t.Run(name, func(t *testing.T) {
			config, model := acptest.Stage(t, subject)
			config.Env, config.Spec.Account, config.Spec.Variables = append(config.Env, test.env), test.account, test.variables
			got := plugintest.Open(t, config).Turn(t.Context(), plugin.Turn{Prompt: "SAY<<hello>>"})
			var payers []string
			for _, request := range model.Requests() {
				payers = append(payers, request.Key)
			}
			if !slices.Equal(payers, test.payers) || (failure.KindOf(got.Err) == failure.Refused) != (test.payers == nil) {
				t.Errorf("got the keys %q and %v; want %q", payers, got.Err, test.payers)
			}
		})
	}
}
