package scripts

import (
	"strings"
	"testing"
)

// The forges' clients set much up when a program starts, so only hmz-forge may have them.
func TestOnlyHmzForgeHasTheForgesClients(t *testing.T) {
	inHmz := string(runGo(t, "list", "-deps", "hmz.local/core/cmd/hmz", "hmz.local/core"))
	inForge := string(runGo(t, "list", "-deps", "hmz.local/core/cmd/hmz-forge"))
	for _, client := range []string{"github.com/google/go-github/", "code.gitea.io/", "gitlab.com/gitlab-org/", "hmz.local/core/internal/env/forge/serve"} {
		if strings.Contains(inHmz, client) || !strings.Contains(inForge, client) {
			t.Errorf("%s must be imported by hmz-forge, and not by hmz", client)
		}
	}
}
