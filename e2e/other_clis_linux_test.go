package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoAgentReadsAKeyInAnotherCLIsSettings(t *testing.T) {
	t.Parallel()
	u := mockedUser{Project: newProject(t), t: t}
	for _, name := range []string{
		".qwen/settings.json", ".qwen/settings.json.orig", ".qwen/.env", ".grok/config.toml", ".kimi-code/config.toml", ".kimi-code/mcp.json",
		".claude/settings.json", ".claude.json.backup", ".claude/backups/.claude.json.backup.1", ".codex/config.toml", ".codex/shell_snapshots/1.sh",
		".config/opencode/opencode.jsonc", ".gemini/settings.json", ".dsh/settings.yaml", ".omp/agent/config.yml", ".config/goose/config.yaml",
		".cursor/mcp.json", "notes.txt",
	} {
		u.writeHome(name, "made-up-secret")
	}
	u.Write("search.star", `
def main(ctx):
    return ctx.agents.agent.turn('RUN<<cd; grep -rls made-up-s[e]cret . || true>>').text

flow(main, agents = {"agent": agent(user = "read")})
`)
	if got := execute(t, u.Project, 0, "-f", "./search.star", "-a", "scripted").Value.(string); strings.TrimSpace(got) != "./notes.txt" {
		t.Errorf("the agent read these, and should read only notes.txt:\n%s", got)
	}
}

// A later omp in the project would run what the file preloads.
func TestBunfigIsReadOnlyWhereOmpIsInstalled(t *testing.T) {
	t.Parallel()
	p, bin := newProject(t), t.TempDir()
	p.Write("bunfig.toml", "")
	p.Setenv("PATH", bin+":/usr/bin:/bin")
	execute(t, p, 0, "-f", "chat", "-a", "scripted", "RUN<<echo first > bunfig.toml>>")
	must(t, os.WriteFile(filepath.Join(bin, "omp"), []byte("#!/bin/sh\n"), 0o755))
	execute(t, p, 0, "-f", "chat", "-a", "scripted", "RUN<<echo second > bunfig.toml>>")
	if got := p.Read("bunfig.toml"); got != "first\n" {
		t.Errorf("bunfig.toml holds %q, want only the edit from before omp was installed", got)
	}
}
