package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// TestPreflightKnowsRealTools holds the wording of real tools against what the
// shipped flows take for a check that cannot run.
func TestPreflightKnowsRealTools(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"Makefile":     "red:\n\t@exit 1\nlint:\n\tno-such-linter .\nbuild: unwritten.c\n\tcc unwritten.c\n",
		"package.json": `{"name": "p", "version": "1.0.0", "scripts": {"test": "no-such-runner", "red": "node red.js"}}`,
		"go.mod":       "module p\n",
		"red.js":       `require("./unwritten")`,
		"test_red.py":  "import unwritten\n",
		"calls.sh":     `test "$(./unwritten 1 2)" = 3`,
		"runs.sh":      "python3 unwritten.py | grep Hello",
	}
	cases := []struct {
		tool  string // one that `make tools` installs
		check string
		cause string // "" if the check only fails
	}{
		{"", "pytset", "pytset: command not found"},
		{"", "pytset | grep ok", "pytset: command not found"},
		{"", "./calls.sh", "Permission denied"},
		{"", "sh chekc.sh", "chekc.sh"},
		{"", "source .venv/bin/activate && pytest", "activate: No such file"},
		{"", "cd nowhere && make", "cd: nowhere"},
		{"", `echo "unclosed`, "unexpected EOF"},
		{"", "git dif", "is not a git command"},
		{"", "make tset", "No rule to make target"},
		{"", "make lint", "no-such-linter"},
		{"", "python3 -m pytset", "No module named pytset"},
		{"", "python3 chekc.py", "can't open file"},
		{"node", "node chekc.js", "Cannot find module"},
		{"node", "node --tset", "bad option"},
		{"npm", "npx --offline no-such-runner", "ENOTCACHED"},
		{"npm", "npm test", "no-such-runner"},
		{"npm", "npm run chekc", "Missing script"},
		{"pnpm", "pnpm run chekc", "ERR_PNPM_NO_SCRIPT"},
		{"pnpm", "pnpm exec chekc", `"chekc" not found`},
		{"uv", "uv run --offline --no-project pytset", "Failed to spawn"},
		{"", "go test ./englsh/...", "no such file or directory"},
		{"", "go test ./englsh", "directory not found"},
		{"", "go vet -rcae .", "flag provided but not defined"},
		{"cargo", "cargo test", "could not find `Cargo.toml`"},

		{"", "grep Hello unwritten.txt", ""},
		{"", "wc -l < unwritten.txt", ""},
		{"", "make red", ""},
		{"", "make build", ""},
		{"", "sh calls.sh", ""},
		{"", "sh runs.sh", ""},
		{"", "python3 -m unittest", ""},
		{"npm", "npm run red", ""},
		{"", `{ printf 'warning: '; touch ~/cache; } 2>&1; exit 1`, ""},
		{"", `touch ~/cache; echo 'FAILED test_cache'; exit 1`, ""},
	}
	goTool, err := exec.LookPath("go")
	must(t, err)
	for _, c := range cases {
		t.Run(c.check, func(t *testing.T) {
			t.Parallel()
			if c.tool == "cargo" {
				skipUnlessAllProjects(t)
			}
			if strings.HasPrefix(c.check, "python3") || c.check == "sh runs.sh" {
				needPrograms(t, "python3")
			}
			if c.tool != "" {
				sandbox.Program(t, c.tool)
			}
			p := rig.New(t)
			p.Setenv("PATH", p.Getenv("PATH")+":"+filepath.Dir(goTool))
			for name, content := range files {
				p.Write(name, content)
			}
			run := p.Run("exec", "-f", "rlar", "-a", "scripted", "-p", "check="+c.check, "FAIL<<refused>>")

			paid := strings.Contains(run.Stderr, "is working")
			_, cause, stopped := strings.Cut(run.Stderr, "cannot be run: ")
			if c.cause == "" && (stopped || !paid) {
				t.Errorf("want a turn, got:\n%s", run.Stderr)
			}
			if c.cause != "" && (paid || run.Code != 1 || !strings.Contains(cause, c.cause)) {
				t.Errorf("want no turn, exit code 1 and the cause %q, got %d:\n%s", c.cause, run.Code, run.Stderr)
			}
		})
	}
}

// TestPreflightInCopies tries the flows that work in copies.
func TestPreflightInCopies(t *testing.T) {
	t.Parallel()
	flows := map[string][]string{
		"plan":    {"-f", "plan"},
		"fan_out": {"-f", "fan_out", "-p", "items=echo Soup", "Cook {item}."},
		"best_of": {"-f", "best_of", "-p", "n=1", "Cook."},
	}
	for name, args := range flows {
		t.Run(name, func(t *testing.T) {
			skipAsSlow(t, "fan_out")
			t.Parallel()
			s := newSample(t, map[string]string{"PLAN.md": "- [ ] Soup\n"})
			agents := []string{"-a", "scripted", "-a", s.agent("worker", "- when: The soup is 2 cold\n  run: cp made-by-setup soup")}
			if name == "plan" {
				agents = []string{agents[2], agents[3], "-a", s.agent("reviewer", "- value: {done: true, notes: Good.}")}
			}
			unpaid := func(pattern string, args ...string) {
				t.Helper()
				s.exec(1, []string{pattern}, args...)
				if log := s.Run("epic", "log").Stdout; strings.Contains(log, "is working") {
					t.Errorf("a turn was paid for:\n%s", log)
				}
				s.expect(map[string]string{"git status --porcelain": usersWork})
			}
			unpaid("the check `pytset` cannot be run: .*not found", slices.Concat(agents, []string{"-p", "check=pytset"}, args)...)
			unpaid(`fails with status 3\s+no database`, "--resume", "-p", "setup=echo no database; exit 3")

			// The worker has the check's first output, and the setup ran once in its copy.
			s.exec(0, nil, "--resume", "-p", "setup=echo once >> made-by-setup",
				"-p", `check=test "$(cat made-by-setup)" = once && test -e soup || { echo The soup is $((1+1)) cold; exit 1; }`)
			s.expect(map[string]string{"cat soup": "once\n", "find . -name made-by-setup": ""})
		})
	}
}
