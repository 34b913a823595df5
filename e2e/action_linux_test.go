package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

var (
	actionRun      = regexp.MustCompile(`(?m)^      run: (.*)`)
	actionVariable = regexp.MustCompile(`(?m)^        ([A-Z_]+): \$\{\{ (\S+) \}\}$`)
)

// An actionJob runs steps of action.yml as GitHub's runner would.
type actionJob struct {
	deck
	temp   string
	inputs map[string]string
}

func newActionJob(d deck, inputs map[string]string) actionJob {
	return actionJob{d, sandbox.TempDir(d.t), inputs}
}

func (j actionJob) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(j.temp, name))
	return string(text)
}

func (j actionJob) output(step, name string) string {
	_, rest, _ := strings.Cut("\n"+j.file(step), "\n"+name+"=")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (j actionJob) step(id string) *exec.Cmd {
	action, err := os.ReadFile(filepath.Join(rig.Checkout(), "action.yml"))
	must(j.t, err)
	for _, run := range actionRun.FindAllString(string(action), -1) {
		if strings.Contains(run, "${{") || strings.HasSuffix(run, "|") {
			j.t.Errorf("an expression could reach the shell in %s", run)
		}
	}
	_, step, _ := strings.Cut(string(action), "      id: "+id+"\n")
	step, _, _ = strings.Cut(step, "\n\n")
	cmd := j.Exec("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", actionRun.FindStringSubmatch(step)[1])
	cmd.Env = append(cmd.Env, "GITHUB_ACTION_PATH="+rig.Checkout(), "RUNNER_TEMP="+j.temp,
		"GITHUB_OUTPUT="+filepath.Join(j.temp, id), "GITHUB_STEP_SUMMARY="+filepath.Join(j.temp, "summary"))
	for _, variable := range actionVariable.FindAllStringSubmatch(step, -1) {
		path := strings.Split(variable[2], ".")
		value := j.inputs[path[1]]
		if path[0] == "steps" {
			value = j.output(path[1], path[3])
		}
		cmd.Env = append(cmd.Env, variable[1]+"="+value)
	}
	return cmd
}

// report runs the step that sums up, and returns the summary.
func (j actionJob) report(state string) string {
	j.t.Helper()
	if report := j.Wait(j.step("report")); report.Code != 0 || j.output("report", "state") != state {
		j.t.Fatalf("want the state %s, got %+v and %s", state, report, j.file("report"))
	}
	summary := j.file("summary")
	heading, rest, _ := strings.Cut(summary, "\n\n")
	if heading != "## hmz: "+state || regexp.MustCompile(`(?m)^ {0,3}\S`).MatchString(rest) {
		j.t.Errorf("want a heading and a code block, got\n%s", summary)
	}
	if archive := j.output("report", "archive"); state != "refused" {
		deck{rig.New(j.t), j.t}.hmz(0, j.output("report", "epic"), "epic", "import", archive)
	} else if archive != "" {
		j.t.Errorf("a refused run has the archive %s", archive)
	}
	return summary
}

func TestTheActionSumsUpEveryRun(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("jq"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("jq is not installed")
	}
	d := newDeck(t)
	with := func(more map[string]string) actionJob {
		inputs := map[string]string{"flow": "once", "agents": "scripted\n", "budget": "duration=1h\n\n output_tokens=9k\n"}
		maps.Copy(inputs, more)
		return newActionJob(d, inputs)
	}

	const task = "--help $(touch ran) `touch ran` \"; touch ran\n::error::loud\n```\n![picture](x)"
	job := with(map[string]string{"task": task, "options": "--var=WORDS=two $(touch ran) words"})
	run := d.Wait(job.step("run"))
	lines := strings.Split(strings.TrimSpace(run.Stdout), "\n")
	token, stops := strings.CutPrefix(lines[0], "::stop-commands::")
	if run.Code != 0 || run.Stderr != "" || !stops || lines[len(lines)-1] != "::"+token+"::" || !strings.Contains(run.Stdout, task) {
		t.Errorf("want the task echoed while commands are off, got %+v", run)
	}
	if summary := job.report("done"); !strings.Contains(summary, "![picture](x)") || !strings.Contains(summary, "1h, 9k output tokens") {
		t.Errorf("the summary lacks the task or the budget:\n%s", summary)
	}
	if _, err := os.Stat(filepath.Join(d.Dir, "ran")); err == nil {
		t.Error("an input was run as a command")
	}

	job = with(map[string]string{"task": "FAIL<<refused>>"})
	if run := d.Wait(job.step("run")); run.Code != 1 {
		t.Errorf("a run that fails: %+v", run)
	}
	job.report("failed")

	job = with(map[string]string{"flow": "nowhere"})
	if run := d.Wait(job.step("run")); run.Code != 2 || !strings.Contains(job.report("refused"), "nowhere") {
		t.Errorf("a run that is refused: %+v\n%s", run, job.file("summary"))
	}

	job = with(map[string]string{"task": "RUN<<echo >begun; sleep 600>>"})
	cancelled := job.step("run")
	must(t, cancelled.Start())
	d.fileHas(filepath.Join(d.Dir, "begun"), "\n")
	must(t, cancelled.Process.Signal(syscall.SIGINT))
	if _ = cancelled.Wait(); cancelled.ProcessState.ExitCode() != 143 {
		t.Errorf("a cancelled job: %v", cancelled.ProcessState)
	}
	job.report("stopped")
}
