package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachTurnsDiffIsKeptAndTheRepositoryGainsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("before", "the user's\n")
	p.Write(".gitignore", "built\n")
	p.Write("f.star", `
def main(ctx):
    a = ctx.agents.a.session()
    a.turn("RUN<<echo one >work; touch built>>")
    ctx.workspace.exec("echo the flow >between")
    a.turn("SAY<<nothing>>")
    a.turn("RUN<<echo two >work; rm before>>")

flow(main, agents = {"a": agent()})
`)
	objects := filesUnder(filepath.Join(p.Dir, ".git"))
	dir := epicDir(t, p, execute(t, p, 0, "-f", "./f.star", "-a", "scripted").Epic)
	changed := map[string]string{}
	patches, _ := filepath.Glob(filepath.Join(dir, "diffs/*"))
	for _, name := range patches {
		patch, _ := os.ReadFile(name)
		for line := range strings.Lines(string(patch)) {
			if strings.ContainsAny(line[:1], "+-") && line[1] != line[0] {
				changed[filepath.Base(name)] += line
			}
		}
	}
	if len(changed) != 2 || changed["1.patch"] != "+one\n" || changed["4.patch"] != "-the user's\n-one\n+two\n" {
		t.Errorf("the turns changed %q", changed)
	}
	if now := filesUnder(filepath.Join(p.Dir, ".git")); now != objects {
		t.Errorf("the git folder now holds\n%s", now)
	}
}

func TestAnExportHoldsNoSecretAndImportsElsewhere(t *testing.T) {
	t.Parallel()
	p, other := newProject(t), newProject(t)
	canaries := []string{"stored-after-the-run", "ghp_0123456789abcdefghij", "hunter2hunter2", "in-a-url"}
	text := "see " + canaries[0] + " " + canaries[1] + " DB_PASSWORD=" + canaries[2] + " https://me:" + canaries[3] + "@example.com/"
	cutInATrace := strings.Repeat("x", 78) + " " + canaries[0] + "\n"
	name := execute(t, p, 0, "-f", "chat", "-a", "scripted", cutInATrace+"RUN<<echo "+text+" | tee note>>").Epic
	set := p.Command("secret", "set", "late")
	set.Stdin = strings.NewReader(canaries[0])
	p.Wait(set)

	archive := strings.TrimSpace(p.Run("epic", "export").Stdout)
	members, content := p.Wait(p.Exec("tar", "-tzf", archive)).Stdout, p.Wait(p.Exec("tar", "-xOzf", archive)).Stdout
	for _, want := range []string{"/epic.jsonl", "/resume.jsonl", "/diffs/1.patch", "/traces/export.trace.json", "/sessions/assistant-scripted@local-", "/manifest.json"} {
		if !strings.Contains(members, name+want) {
			t.Errorf("%s lacks %s:\n%s", archive, want, members)
		}
	}
	for _, canary := range canaries {
		if strings.Contains(content, canary[:min(len(canary), 12)]) {
			t.Errorf("the archive holds %s", canary)
		}
	}

	if imported := other.Run("epic", "import", archive); imported.Stdout != name+"\n" {
		t.Fatalf("import: %+v", imported)
	}
	for _, test := range []struct{ line, want string }{
		{"epic log", "see [redacted] [redacted] DB_PASSWORD=[redacted]"},
		{"epic trace -o -", `"cat":"tool"`},
		{"epic diff", "each turn's patch in " + filepath.Join(epicDir(t, other, name), "diffs")},
		{"exec --resume=" + name, "was imported"},
		{"epic import " + archive, "is here already"},
	} {
		if ran := other.Run(strings.Fields(test.line)...); !strings.Contains(ran.Stdout+ran.Stderr, test.want) {
			t.Errorf("%s gave %+v, want %q", test.line, ran, test.want)
		}
	}
	if !there(filepath.Join(epicDir(t, other, name), "sessions/scripted/sessions/*.jsonl")) {
		t.Error("the conversation was not imported")
	}
}

func TestDiffsOfDerivedFoldersHoldNoLineOfASecret(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Setenv("SIGNING_KEY", "the-first-line-of-a-key\nthe-second-line-of-a-key")
	p.Wait(p.Exec("git", "-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "--allow-empty", "-m", "first"))
	p.Write("f.star", `
def main(ctx):
    for env in [ctx.workspace.clone(), ctx.workspace.worktree(), ctx.workspace.subdir("in")]:
        ctx.agents.a.turn("RUN<<for n in first second; do echo the-$n-line-of-a-key; done >key>>", env = env)

flow(main, agents = {"a": agent()})
`)
	patches, _ := filepath.Glob(filepath.Join(epicDir(t, p, execute(t, p, 0, "-f", "./f.star", "-a", "scripted").Epic), "diffs/*"))
	if len(patches) != 3 {
		t.Errorf("the patches are %q", patches)
	}
	for _, name := range patches {
		if patch, _ := os.ReadFile(name); strings.Count(string(patch), "\n+****") != 2 {
			t.Errorf("%s is\n%s", name, patch)
		}
	}
}
