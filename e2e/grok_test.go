package e2e

import "hmz.local/e2e/internal/rig"

func init() {
	addCLI(realCLI{program: "grok", spec: "grok/mock-1", extra: true, keepsSessions: true, signIn: func(p *rig.Project, modelURL string) {
		p.Setenv("XAI_API_KEY", rig.Canary)
		p.Setenv("GROK_XAI_API_BASE_URL", modelURL+"/v1")
	}})
}
