package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

func newWorkflowProject(t *testing.T, body string) *rig.Project {
	t.Helper()
	p := rig.New(t)
	p.Write(".claude/workflows/sample.js", "export const meta = {name: 'sample', description: 'A sample.'}\n"+body)
	return p
}

// tryWorkflow runs an example of the manual's.
func tryWorkflow(t *testing.T, p *rig.Project, text string) {
	p.Write(".claude/workflows/example.js", text)
	p.Write("agent.yaml", "- value: {files: [main.go]}\n")
	passes(t, p, "exec", "-f", "example", "-a", "scripted/agent.yaml", "the task")
}

func TestWorkflowResumeRetriesOnlyTheNulls(t *testing.T) {
	t.Parallel()
	p := newWorkflowProject(t, `
		const found = await parallel(args.map(name => () => agent(name, {label: name, model: name})))
		return agent('sum up ' + found)`)
	p.Write("worker.yaml", "- when: sum up\n  run: echo sum >> log\n  say: summed\n- run: echo worker >> log\n  say: W\n")
	p.Write("haiku.yaml", "- fail: refused\n")
	first := p.Run("exec", "-f", "sample", "-a", "worker=scripted/worker.yaml", "-a", "haiku=scripted/haiku.yaml", "--result", "end.json", `["haiku", "opus"]`)
	if first.Code != 1 || !strings.Contains(first.Stderr, `agent "haiku": refused`) || !strings.Contains(p.Read("end.json"), `"value":"summed"`) {
		t.Fatalf("want a failure that names the agent and keeps the value, got %+v and %s", first, p.Read("end.json"))
	}
	p.Write("haiku.yaml", "- run: echo haiku >> log\n  say: H\n")
	passes(t, p, "exec", "--resume")
	if got := p.Read("log"); got != "worker\nsum\nhaiku\nsum\n" {
		t.Errorf("the agents ran as %q", got)
	}
}

func TestWorkflowKeepsAgentsApart(t *testing.T) {
	t.Parallel()
	p := newWorkflowProject(t, `
		await parallel([
			() => agent('RUN<<echo work > new.txt>>', {label: 'busy', isolation: 'worktree'}),
			() => agent('SAY<<nothing>>', {label: 'idle', isolation: 'worktree'}),
			() => agent('RUN<<touch by-reader>>', {agentType: 'reader'}),
			() => agent('RUN<<touch by-explorer>>', {agentType: 'Explore'}),
			() => agent('RUN<<touch by-writer>>', {agentType: 'writer'}),
		])`)
	p.Write(".claude/agents/reader.md", "---\nname: reader\ntools: Read, Grep\n---\nRead.\n")
	shellPasses(t, p, `mkdir -p ~/.claude/agents; printf -- '---\nname: writer\n---\nWrite.\n' > ~/.claude/agents/writer.md; git add .; git commit -qm start`)
	result := p.Run("exec", "-f", "sample", "-a", "scripted")
	left := regexp.MustCompile(`The work of agent "(\w+)" is in the worktree (.*)`).FindAllStringSubmatch(result.Stdout+result.Stderr, -1)
	if result.Code != 0 || len(left) != 1 || left[0][1] != "busy" {
		t.Fatalf("want only the busy agent's worktree named, got %+v", result)
	}
	if work, err := os.ReadFile(filepath.Join(left[0][2], "new.txt")); string(work) != "work\n" {
		t.Errorf("the worktree has %q: %v", work, err)
	}
	state := p.Wait(p.Exec("sh", "-c", "git status --porcelain; git branch --list 'worktree-*'")).Stdout
	if want := "?? by-writer\n+ worktree-" + filepath.Base(left[0][2]) + "\n"; state != want {
		t.Errorf("the project has %q, want %q", state, want)
	}
}

func TestWorkflowThatImportsIsRefused(t *testing.T) {
	t.Parallel()
	result := newWorkflowProject(t, "await import('fs')").Run("exec", "-f", "sample", "-a", "scripted")
	if result.Code != 2 || !strings.Contains(result.Stderr, "sample.js:2") || !strings.Contains(result.Stderr, "cannot import") {
		t.Errorf("got %+v", result)
	}
}
