package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
)

// The first release had mcode save an account's key in its home, and kept it under another variable.
func TestRealCLIsMcodeOpensAReleasedAccount(t *testing.T) {
	program := sandbox.Extra(t, "mcode")
	t.Parallel()
	for _, c := range []struct{ way, region, server string }{
		{"key", "en", "api.minimax.io/anthropic"},
		{"key-cn", "cn", "api.minimaxi.com/anthropic"},
	} {
		t.Run(c.way, func(t *testing.T) {
			t.Parallel()
			const folder, oldKey, newKey = ".hmz/providers/mcode/old", "sk-made-up-old-0123456789", "sk-made-up-new-0123456789"
			u := newMockedUser(t, "mcode")
			u.vendor.Handle(c.server+"/v1/", u.vendor.Model.ServeHTTP)
			u.writeHome(folder+"/provider.json", `{"cli": "mcode", "name": "old", "way": "`+c.way+`",
				"env": {"MCODE_PROVIDER_API_KEY": "`+oldKey+`", "MAVIS_REGION": "`+c.region+`"}}`)
			save := u.Exec(program, "provider", "set-minimax-key")
			save.Env = append(save.Env, "MINIMAX_DATA_DIR="+filepath.Join(u.Home, folder, "home"), "MCODE_PROVIDER_API_KEY="+oldKey, "MAVIS_REGION="+c.region)
			if ran := u.Wait(save); ran.Code != 0 {
				t.Fatal(ran.Stdout, ran.Stderr)
			}
			paysWith := func(key string) {
				t.Helper()
				listed := u.Wait(u.Command("account", "list", "--json"))
				if listed.Code != 0 || !strings.Contains(listed.Stdout, `"old"`) || strings.Contains(listed.Stdout+listed.Stderr, "is not set") {
					t.Errorf("the list is %s%s", listed.Stdout, listed.Stderr)
				}
				answer, requests := u.ask("mcode@old", "SAY<<hello>>")
				paid := func(r vendormock.Request) bool {
					return r.Method == http.MethodPost && r.Host+r.Path == c.server+"/v1/messages" && keyIn(r) == key
				}
				if answer != "hello" || !slices.ContainsFunc(requests, paid) {
					t.Errorf("the answer is %q, and the payers were %q", answer, payersOf(requests))
				}
			}
			paysWith(oldKey)
			if found := u.Wait(u.Exec("grep", "-rl", oldKey, filepath.Join(u.Home, folder, "home"))); found.Code != 1 {
				t.Errorf("the agent can read the old key in: %s%s", found.Stdout, found.Stderr)
			}

			update := u.Command("account", "update", "mcode@old", "--key")
			update.Stdin = strings.NewReader(newKey)
			if ran := u.Wait(update); ran.Code != 0 {
				t.Fatal(ran.Stderr)
			}
			paysWith(newKey)
		})
	}
}
