package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

func init() {
	addCLI(realCLI{program: "pi", spec: "pi/mine/mock-1", keepsSessions: true, namesHost: true, signIn: listModel(".pi/agent/models.json")})
	addCLI(realCLI{program: "omp", spec: "omp/mine/mock-1", keepsSessions: true, namesHost: true, extra: true, signIn: listModel(".omp/agent/models.yml")})
}

// listModel adds a provider as a user would, in a file under ~.
func listModel(name string) func(*rig.Project, string) {
	return func(p *rig.Project, modelURL string) {
		file := filepath.Join(p.Home, name)
		// Without the file, the first turn fails.
		_ = os.MkdirAll(filepath.Dir(file), 0o700)
		_ = os.WriteFile(file, []byte(`{"providers": {"mine": {"baseUrl": "`+modelURL+`/v1", "api": "openai-completions", "apiKey": "made-up", "models": [{"id": "mock-1"}]}}}`), 0o600)
	}
}

func TestPiOnAnAccount(t *testing.T) {
	t.Parallel()
	sandbox.Program(t, "pi")
	p, model := newProject(t), startModel(t)
	p.Setenv("PI_GATEWAY_URL", model.URL+"/v1")
	p.Setenv("PI_GATEWAY_KEY", rig.Canary)
	ended := execute(t, p, 0, "-f", "chat", "-a", "pi@env/mock-1", "RUN<<env >seen>>")
	if requests := model.Requests(); len(requests) == 0 || requests[0].Key != rig.Canary {
		t.Errorf("the model did not get the account's key: %+v", ended)
	}
	if strings.Contains(p.Read("seen"), rig.Canary) {
		t.Error("the agent has the account's key")
	}
}
