package e2e

import (
	"path/filepath"

	"hmz.local/e2e/internal/rig"
)

func init() {
	addCLI(realCLI{program: "copilot", spec: "copilot", extra: true, untraced: true, keepsSessions: true, signIn: func(p *rig.Project, modelURL string) {
		p.Setenv("COPILOT_PROVIDER_BASE_URL", modelURL+"/v1")
		p.Setenv("COPILOT_PROVIDER_API_KEY", "made-up-key")
		p.Setenv("COPILOT_MODEL", "mock-1")
		p.Setenv("COPILOT_OFFLINE", "true")
		p.Write(filepath.Join(relative(p.Dir, p.Home), ".copilot", "config.json"), `{"firstLaunchAt": "2026-01-01T00:00:00.000Z"}`) // as a sign-in leaves it
	}})
	addCLI(realCLI{program: "gemini", spec: "gemini", extra: true, untraced: true, signIn: func(p *rig.Project, modelURL string) {
		p.Setenv("GOOGLE_GEMINI_BASE_URL", modelURL)
		p.Setenv("GEMINI_API_KEY", "made-up-key")
		p.Setenv("GEMINI_MODEL", "mock-1")
	}})
	addCLI(realCLI{program: "cline", spec: "cline", extra: true, untraced: true, namesHost: true, signIn: func(p *rig.Project, modelURL string) {
		p.Setenv("CLINE_PROVIDER", "openai-compatible")
		p.Setenv("CLINE_API_KEY", "made-up-key")
		p.Setenv("CLINE_PROVIDER_SETTINGS_PATH", filepath.Join(p.Dir, "providers.json"))
		p.Write("providers.json", `{"version":1,"providers":{"openai-compatible":{"updatedAt":"2026-01-01T00:00:00.000Z","tokenSource":"manual",`+
			`"settings":{"provider":"openai-compatible","baseUrl":"`+modelURL+`/v1"}}}}`)
	}})
}

func relative(from, to string) string {
	path, _ := filepath.Rel(from, to) // both are absolute
	return path
}
