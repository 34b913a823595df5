package e2e

import (
	"testing"

	"hmz.local/e2e/internal/rig"
)

func realKimi() realCLI {
	return realCLI{program: "kimi", spec: "kimi/mock-1:off", keepsSessions: true, signIn: func(p *rig.Project, modelURL string) {
		p.Setenv("KIMI_MODEL_NAME", "mock-1")
		p.Setenv("KIMI_MODEL_API_KEY", rig.Canary)
		p.Setenv("KIMI_MODEL_BASE_URL", modelURL+"/v1")
	}}
}

func TestKimi(t *testing.T) {
	t.Parallel()
	testRealCLI(t, realKimi())
}

func TestHooksOfKimi(t *testing.T) {
	t.Parallel()
	testRealHooks(t, realKimi())
}
