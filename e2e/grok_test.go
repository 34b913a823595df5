package e2e

import (
	"os"
	"path/filepath"

	"hmz.local/e2e/internal/rig"
)

var _ = addCLI(realCLI{program: "grok", spec: "grok/mock-1", extra: true, keepsSessions: true, signIn: func(p *rig.Project, modelURL string) {
	p.Setenv("XAI_API_KEY", rig.Canary)
	p.Setenv("GROK_XAI_API_BASE_URL", modelURL+"/v1")
	// What grok writes at its first start. Were it new, the fence would set it aside and the test say so.
	_ = os.MkdirAll(filepath.Join(p.Home, ".grok"), 0o700)
	_ = os.WriteFile(filepath.Join(p.Home, ".grok", "config.toml"), []byte("[marketplace]\ndefault_skills_installs_purged = true\n"), 0o600)
}})
