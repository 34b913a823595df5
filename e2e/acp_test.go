package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// An added CLI wins over the adapter of its name. opencode offers efforts only once the model that thinks has been chosen.
func TestOpencodeAsAnAddedCLI(t *testing.T) {
	t.Parallel()
	testRealCLI(t, realCLI{program: "opencode", spec: "opencode/mock/thinker:high", signIn: func(p *rig.Project, modelURL string) {
		settings := "clis:\n  opencode:\n    command: [opencode, acp]\n    hosts: ['" + strings.TrimPrefix(modelURL, "http://") + "']\n" +
			"    state: [~/.local/share/opencode, ~/.local/state/opencode, ~/.config/opencode]\n" +
			"    env: {OPENCODE_CONFIG_CONTENT: {passthrough: true}}\n"
		if err := os.WriteFile(filepath.Join(p.Home, ".hmz", "settings.yaml"), []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
		p.Setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
		p.Setenv("OPENCODE_CONFIG_CONTENT", `{"model":"mock/plain","provider":{"mock":{"npm":"@ai-sdk/openai-compatible",`+
			`"options":{"baseURL":"`+modelURL+`/v1","apiKey":"made-up-key"},"models":{"plain":{},"thinker":{"reasoning":true}}}}}`)
	}})
}
