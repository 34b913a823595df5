package layout

import (
	"fmt"
	"strings"
	"testing"

	"hmz.local/core/internal/config/grant"
)

func TestAnIncludeAmongTheKeysShowsNoSecret(t *testing.T) {
	yard(t)
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	sh(t, `printf '[include]\npath = .ssh/git\n' >.gitconfig
		printf '# secret\n[user]\nname = Ada\n[url "https://secret@forge.test/"]\ninsteadOf = a\n[github] token = secret\n' >.ssh/git`)
	plan, err := Resolve(request("~/work", grant.Grant{}))
	if err != nil {
		t.Fatal(err)
	}
	all := fmt.Sprint(plan.files)
	if strings.Contains(all, "secret") || !strings.Contains(all, "Ada") {
		t.Errorf("got %q, want the name alone", all)
	}
}
