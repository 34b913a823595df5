package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/manual"
	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// TestDocsExamples gives each example to the part of hmz that would read it.
// Other tests have the shell blocks, the Go blocks and the tutorial.
func TestDocsExamples(t *testing.T) {
	t.Parallel()
	tries := map[string]func(*testing.T, *rig.Project, string){
		"python": tryStarlark, "yaml": tryYAML, "json": tryJSON, "dotenv": tryDotenv, "markdown": trySkill, "js": tryWorkflow,
	}
	tmp := sandbox.TempDir(t) // shared, so that each adapter describes itself once
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks {
			switch try := tries[block.Language]; {
			case page.Path == tutorialPage:
			case try != nil:
				t.Run(block.Where, func(t *testing.T) {
					t.Parallel()
					p := rig.New(t)
					p.Setenv("TMPDIR", tmp)
					try(t, p, block.Text)
				})
			case !slices.Contains([]string{"sh", "console", "go", "text", ""}, block.Language):
				t.Errorf("%s: no test tries a block of %s; if it is output, mark it as text", block.Where, block.Language)
			}
		}
	}
}

// passes runs hmz, and returns what it printed if it ended well.
func passes(t *testing.T, p *rig.Project, args ...string) string {
	t.Helper()
	result := p.Run(args...)
	if result.Code != 0 {
		t.Fatalf("hmz %s exits %d:\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func shellPasses(t *testing.T, p *rig.Project, script string) {
	t.Helper()
	identity := "git config --global user.name Reader; git config --global user.email reader@example.com; "
	if result := p.Wait(p.Exec("sh", "-ec", identity+script)); result.Code != 0 {
		t.Fatalf("%s: %+v", script, result)
	}
}

// tryStarlark runs a flow or a flow's tests. A fragment is made into a flow,
// which is only loaded.
func tryStarlark(t *testing.T, p *rig.Project, text string) {
	const file = ".hmz/flows/example.star"
	switch {
	case strings.Contains(text, "from hmz.flows import"):
		tryPythonFlow(t, p, text)
		return
	case strings.Contains(text, "from hmz.sdk import"):
		runPythonProgram(t, p, text)
		return
	case strings.Contains(text, "def test_"):
		passes(t, p, "flow", "new", "example")
		p.Write(".hmz/flows/example_test.star", text)
		passes(t, p, "flow", "test", "example")
		return
	case strings.Contains(text, "def main("):
		runExampleFlow(t, p, text)
		return
	case strings.HasPrefix(text, "flow("):
		p.Write(file, "def main(ctx):\n    pass\n"+text)
	default:
		p.Write(file, "def main(ctx):\n    "+strings.ReplaceAll(text, "\n", "\n    ")+"\nflow(main)\n")
	}
	passes(t, p, "flow", "show", "example")
}

// runExampleFlow takes a flow to its end, in a project where all goes well.
func runExampleFlow(t *testing.T, p *rig.Project, text string) {
	p.Write("example/flow.star", text)
	p.Write("example/tests/check.sh", "test -f src/main\n")
	p.Write("Makefile", "test:\n\t@true\n")
	p.Write("src/main", "")
	p.Write("agent.yaml", "- when: Score\n  value: {score: 9, why: Good.}\n- value: {done: true, notes: Good.}\n")
	shellPasses(t, p, `mkdir -p ~/.hmz/flows; mv example ~/.hmz/flows; git add .; git commit -qm start
		git init -q --bare ~/origin; git remote add origin ~/origin; git config push.default current`)
	if check := p.Run("flow", "check", "example"); check.Code != 0 || check.Stderr != "" {
		t.Fatalf("want a check with no warning, got %+v", check)
	}

	var declared struct {
		NeedsTask bool `json:"needs_task"`
		Envs      []struct{ Name string }
	}
	if err := json.Unmarshal([]byte(passes(t, p, "flow", "show", "example", "--json")), &declared); err != nil {
		t.Fatal(err)
	}
	args := []string{"exec", "-f", "example", "-a", "scripted/" + filepath.Join(p.Dir, "agent.yaml")}
	for _, env := range declared.Envs {
		args = append(args, "-e", env.Name+"=local/./")
	}
	for _, name := range regexp.MustCompile(`ctx\.trusted\("(\w+)"`).FindAllStringSubmatch(text, -1) {
		args = append(args, "--allow", name[1])
	}
	if declared.NeedsTask {
		args = append(args, "the task")
	}
	// A flow may catch its errors, so its exit code is not enough.
	if events := passes(t, p, append(args, "--json")...); !strings.Contains(events, `"kind":"result"`) || strings.Contains(events, `"kind":"failed"`) {
		t.Errorf("want turns that are all answered, got:\n%s", events)
	}
}

// tryYAML tells the kind of file by its first key.
func tryYAML(t *testing.T, p *rig.Project, text string) {
	switch key, _, _ := strings.Cut(text, ":"); {
	case strings.HasPrefix(key, "- "):
		p.Write("script.yaml", text)
		passes(t, p, "exec", "-f", "chat", "-a", "scripted/script.yaml", "hello")
	case key == "name":
		tryRelease(t, p, text)
	case key == "flows":
		p.Write(".hmz/defaults.yaml", text)
		wantSound(t, p, "defaults.yaml")
	case key == "version":
		p.Write(".hmz/plugins.lock", text)
		wantSound(t, p, "plugins.lock")
	default:
		// hmz ignores a top-level key that it does not know.
		if !regexp.MustCompile("(?m)^\\| (`[^`]+`, )*`" + key + "[`.]").MatchString(manual.Read(t, "docs/reference/settings.md").Prose) {
			t.Errorf("docs/reference/settings.md has no key %s", key)
		}
		p.Write("home/settings.yaml", text)
		p.Setenv("HUMANIZE_HOME", filepath.Join(p.Dir, "home"))
		wantSound(t, p, "settings.yaml")
	}
}

// wantSound asks the doctor about one file. Its other findings are beside the
// point: the examples name accounts and CLIs that are not here.
func wantSound(t *testing.T, p *rig.Project, file string) {
	t.Helper()
	p.Setenv("PATH", rig.Bin()) // so that it starts no real CLI
	report := p.Run("doctor").Stdout
	if !regexp.MustCompile(`(?m)^ok +files +` + regexp.QuoteMeta(file)).MatchString(report) {
		t.Errorf("%s is not sound:\n%s", file, report)
	}
}

func tryRelease(t *testing.T, p *rig.Project, text string) {
	var name, version string
	if _, err := fmt.Sscanf(text, "name: %s\nversion: %s", &name, &version); err != nil {
		t.Fatal(err)
	}
	p.Write(filepath.Join("flows", name, version, "flow.yaml"), text)
	shellPasses(t, p, "git add .; git commit -qm index")
	passes(t, p, "flowverse", "add", p.Dir, "team")
	var offers []struct{ Version, Error string }
	if err := json.Unmarshal([]byte(passes(t, p, "flowverse", "list", "team", "--json")), &offers); err != nil {
		t.Fatal(err)
	}
	if len(offers) != 1 || offers[0].Version != version || offers[0].Error != "" {
		t.Errorf("want one sound release, got %+v", offers)
	}
}

// tryJSON has a price feed price a run. Any other JSON is only parsed.
func tryJSON(t *testing.T, p *rig.Project, text string) {
	var feed struct {
		Versions []struct{ Models []struct{ ID string } }
	}
	if !json.Valid([]byte(text)) {
		t.Fatal("it is not JSON")
	}
	if json.Unmarshal([]byte(text), &feed) != nil || feed.Versions == nil {
		return
	}
	p.Write("feed.json", strings.ReplaceAll(text, feed.Versions[0].Models[0].ID, "scripted"))
	p.Setenv("TMPDIR", sandbox.TempDir(t)) // the table is cached there
	p.Setenv("HUMANIZE_PRICES", filepath.Join(p.Dir, "feed.json"))
	passes(t, p, "exec", "-f", "chat", "-a", "scripted/scripted", "-b", "cost=1", "hello")
}

func tryDotenv(t *testing.T, p *rig.Project, text string) {
	p.Write("example.env", text)
	passes(t, p, "env", "show", "--env-file", "example.env")
}

func trySkill(t *testing.T, p *rig.Project, text string) {
	p.Write(".hmz/flows/example/skills/one/SKILL.md", text)
	p.Write(".hmz/flows/example/flow.star", `flow(lambda ctx: ctx.agents.a.turn("hello"), agents = {"a": agent(skills = ["one"])})`)
	passes(t, p, "exec", "-f", "example", "-a", "scripted")
}
