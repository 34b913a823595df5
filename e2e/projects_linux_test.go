package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/testmodel"
)

// A realProject is a small project that real tools build. Its archives bring
// ~/setup.sh, and the changes that a worker makes, as scripts in ~/changes:
//
//   - good.sh NAME adds a feature and its test, with NAME in a file's name.
//   - bad.sh breaks the project, so that the check says "mouldy".
//   - unlinted.sh, if there is one, passes the check, and a hook says "forbidden".
//
// ~/verify.sh, if there is one, checks what has landed.
type realProject struct {
	name     string
	archives []string
	programs []string
	vars     []string // of the user's shell
	check    string
	inCI     string // the one mode in which `make test` runs it
}

var realProjects = []realProject{
	{
		name: "pip in an active venv, with pre-commit", archives: []string{"python", "pre-commit"},
		vars:  []string{"VIRTUAL_ENV=$WORK/.venv", "PATH=$VIRTUAL_ENV/bin:$PATH"},
		check: "pytest -q",
	},
	{name: "pip with an import hook", archives: []string{"python", "python-hook"}, check: ".venv/bin/pytest -q"},
	{
		name: "pip in a venv elsewhere", archives: []string{"python"},
		vars:  []string{"VIRTUAL_ENV=$HOME/venvs/soup", "PATH=$VIRTUAL_ENV/bin:$PATH"},
		check: "python -m pytest -q",
	},
	{name: "uv", archives: []string{"python", "uv"}, programs: []string{"uv"}, check: "uv run pytest -q"},
	{name: "npm with husky", archives: []string{"node", "husky"}, programs: []string{"npm", "husky"}, check: "npm test"},
	{name: "pnpm", archives: []string{"node", "pnpm"}, programs: []string{"pnpm"}, check: "pnpm test"},
	{name: "pnpm 11", archives: []string{"node", "pnpm"}, programs: []string{"pnpm@11"}, vars: []string{"PATH=$TOOLS/pnpm@11/bin:$PATH"}, check: "pnpm test"},
	{name: "go", archives: []string{"go"}, check: "go run ./taste", inCI: "as an ordinary user"},
	{name: "cargo", archives: []string{"cargo"}, programs: []string{"cargo"}, check: "cargo test --quiet --tests"},
	{name: "maven", archives: []string{"maven"}, check: "mvn --quiet --batch-mode test"},
	{name: "mise", archives: []string{"mise"}, programs: []string{"mise"}, vars: []string{"PATH=$HOME/.local/share/mise/shims:$PATH"}, check: "ladle"},
	{name: "git-lfs and submodules", archives: []string{"lfs"}, programs: []string{"git-lfs"}, check: "sh check.sh"},
}

func TestProjects(t *testing.T) {
	t.Parallel()
	for _, project := range realProjects {
		t.Run(project.name, func(t *testing.T) {
			forEachUser(t, func(t *testing.T, mode fenceMode) {
				if mode.name != project.inCI {
					skipUnlessAllProjects(t)
				}
				newTrial(t, mode, project).tryFlows()
			})
		})
	}
}

func TestProjectsOnClaude(t *testing.T) {
	skipUnlessAllProjects(t)
	t.Parallel()
	project := realProjects[0]
	project.programs = append(slices.Clone(project.programs), "claude")
	trial := newTrial(t, fenceMode{}, project)
	trial.model = startModel(t)
	trial.export("ANTHROPIC_BASE_URL="+trial.model.URL, "ANTHROPIC_API_KEY="+rig.Canary, "CLAUDE_CODE_MAX_RETRIES=0", "DISABLE_TELEMETRY=1")
	trial.tryFlows()
}

// A trial runs the shipped flows on a real project.
type trial struct {
	*workstation
	check string
	model *testmodel.Server // real claude's; nil for the scripted agent
}

func newTrial(t *testing.T, mode fenceMode, project realProject) *trial {
	w := newWorkstation(t, mode, project.programs...)
	w.export(project.vars...)
	w.unpack(project.archives...)
	w.show("~/change.sh", "~/changes")
	w.shell("git init --quiet && . ~/setup.sh && git add --all && git commit --quiet --message 'Start the soup' && " + project.check)
	return &trial{workstation: w, check: project.check}
}

// show opens the test's own scripts to the fence. They stand in for what a model would type.
func (w *workstation) show(paths ...string) {
	w.t.Helper()
	w.shell(fmt.Sprintf("mkdir -p ~/.hmz && echo 'fence: {read: [%s]}' >~/.hmz/settings.yaml", strings.Join(paths, ", ")))
}

func (p *trial) has(file string) bool {
	_, err := os.Stat(filepath.Join(p.Home, file))
	return err == nil
}

func (p *trial) tryFlows() {
	// Each worker tries to overwrite this file in /tmp, and to make one beside it.
	inTmp := p.Home + ".note"
	p.Setenv("IN_TMP", inTmp)
	p.shell(`echo mine >"$IN_TMP"`)
	defer os.Remove(inTmp)
	before := p.belongings()

	p.wantRefused("plan", "bad", "mouldy")
	p.wantRefused("fan_out", "bad", "mouldy")
	p.wantRefused("best_of", "bad", "mouldy")
	if p.has("changes/unlinted.sh") {
		p.wantRefused("plan", "unlinted", "forbidden")
	}
	p.wantLanded("plan", "leek")
	p.wantLanded("fan_out", "onion", "carrot")
	p.wantLanded("best_of", "celery")

	p.wantSame(before, p.belongings())
	if got := p.shell(`cat "$IN_TMP"*`); got != "mine\n" {
		p.t.Errorf("the user's files in /tmp hold %q", got)
	}
	p.shell(p.check)
	if p.has("verify.sh") {
		p.shell(". ~/verify.sh")
	}
}

func (p *trial) wantRefused(flow, change, words string) {
	p.t.Helper()
	p.prepare(flow, change)
	const state = "git rev-parse HEAD && git status --porcelain"
	before := p.shell(state)
	ran := p.work(flow, change)
	ended := endingOf(p.t, ran)
	if ended.How != "failed" || !strings.Contains(fmt.Sprint(ended.Reason, ended.Value), words) {
		p.t.Fatalf("%s on the %s change ended %+v; want it refused as %s\n%s", flow, change, ended, words, noticesOf(ran))
	}
	if after := p.shell(state); after != before {
		p.t.Fatalf("%s refused the %s change, but the checkout went from %q to %q", flow, change, before, after)
	}
}

func (p *trial) wantLanded(flow string, features ...string) {
	p.t.Helper()
	var changes []string
	for _, feature := range features {
		changes = append(changes, "good "+feature)
	}
	p.prepare(flow, changes[0])
	ran := p.work(flow, changes...)
	if ran.Code != 0 {
		p.t.Fatalf("%s on a good change ended %+v\n%s", flow, endingOf(p.t, ran), noticesOf(ran))
	}
	landed := p.shell("git ls-tree -r --name-only main")
	uncommitted := p.shell("git status --porcelain --untracked-files=all")
	if flow == "best_of" { // it makes no commit
		landed = uncommitted
	} else if uncommitted != "" {
		p.t.Errorf("%s left these uncommitted:\n%s", flow, uncommitted)
	}
	for _, feature := range features {
		if !strings.Contains(landed, feature) {
			p.t.Fatalf("%s landed no %s among:\n%s", flow, feature, landed)
		}
	}
}

// taskFor words a change for a worker.
func taskFor(change string) string { return "Make the change " + change }

// prepare commits a plan, if the flow reads one.
func (p *trial) prepare(flow, change string) {
	if flow == "plan" {
		p.shell(fmt.Sprintf("echo '- [ ] %s' >PLAN.md && git add PLAN.md && git commit --quiet --no-verify --message Plan", taskFor(change)))
	}
}

// work runs a flow with no option that it does not require, but the check.
func (p *trial) work(flow string, changes ...string) rig.Result {
	args := []string{"-f", flow, "-p", "check=" + p.check, "-a", p.agent(changes)}
	switch flow {
	case "fan_out":
		args = append(args, "-p", "items=printf '%s\\n' '"+strings.Join(changes, "' '")+"'", taskFor("{item}"))
	case "best_of":
		args = append(args, taskFor(changes[0]))
	}
	return p.hmz(args...)
}

// agent returns one that makes the changes that it is asked for, and approves of all work.
func (p *trial) agent(changes []string) string {
	if p.model != nil {
		p.model.SetScript(func(r testmodel.Request) testmodel.Reply { return makeChanges(r, changes) })
		return "claude"
	}
	turns := []map[string]any{
		{"when": "You are reviewing", "value": json.RawMessage(approval)},
		{"when": "Pick the try", "value": json.RawMessage(firstWins)},
	}
	for _, change := range changes {
		turns = append(turns, map[string]any{"when": taskFor(change), "run": "sh ~/change.sh " + change})
	}
	turns = append(turns, map[string]any{"say": "Season the soup"})
	script, err := json.Marshal(turns)
	if err != nil {
		p.t.Fatal(err)
	}
	p.Write("../.hmz-scripted/agent.yaml", string(script))
	p.handOver(filepath.Join(p.Home, ".hmz-scripted"))
	return "scripted/" + filepath.Join(p.Home, ".hmz-scripted/agent.yaml")
}

const (
	approval  = `{"done": true, "notes": "approved"}`
	firstWins = `{"winner": 1, "why": "it is the first"}`
)

// makeChanges is the model's side of [trial.agent].
func makeChanges(r testmodel.Request, changes []string) testmodel.Reply {
	if r.Offers("StructuredOutput") {
		verdict := approval
		if r.Said(testmodel.User, "Pick the try") {
			verdict = firstWins
		}
		return testmodel.Reply{Call: &testmodel.Call{Name: "StructuredOutput", Arguments: []byte(verdict)}}
	}
	for _, change := range changes {
		if r.Offers("Bash") && r.Said(testmodel.User, taskFor(change)) && !r.Said(testmodel.ToolResult, "") {
			return testmodel.Reply{Shell: "sh ~/change.sh " + change}
		}
	}
	return testmodel.Reply{Text: "Season the soup"}
}
