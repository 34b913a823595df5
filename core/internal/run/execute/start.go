package execute

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/sweep"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// tellPlan emits what the user should know before the flow begins.
func tellPlan(p *plan.Plan, events *stream.Stream, fencer environment.Fencer, socketNote string) {
	for _, note := range p.Notes {
		events.Note(note)
	}
	if socketNote != "" {
		events.Note(socketNote)
	}
	if payers := whoPays(p); payers != "" { // a notice, since `hmz exec --json` leaves notes out
		events.Emit(event.Event{At: time.Now(), Kind: event.Notice, Text: "who pays " + payers})
	}
	if p.Budget.Quota != nil {
		warnOfQuota(p.Agents, *p.Budget.Quota, events.Note)
	}
	for _, gap := range p.Gaps {
		fencer.Tell(machine.Notice{Text: gap, Gap: true})
	}
}

// whoPays names the accounts that each role spends from, or returns "" if no agent
// has a model. Roles with the same accounts are named together.
func whoPays(p *plan.Plan) string {
	var chains []string
	roles := map[string][]string{}
	for _, lineup := range p.Agents {
		var payers []string
		for _, a := range lineup.All() {
			if !a.Adapter.Manifest.Modelless {
				payers = append(payers, payerOf(a, p.Remote))
			}
		}
		chain := strings.Join(slices.Compact(payers), ", then ")
		if chain != "" && roles[chain] == nil {
			chains = append(chains, chain)
		}
		roles[chain] = append(roles[chain], lineup.Role)
	}
	for i, chain := range chains {
		chains[i] = fmt.Sprintf("for %s: %s", strings.Join(roles[chain], ", "), chain)
	}
	return strings.Join(chains, "; ")
}

// payerOf also names the payer on other machines, if the run has any and that payer
// differs. Which of the two pays is known only once a session begins.
func payerOf(a launch.Agent, remote bool) string {
	here := a.Account.Payer(a.Adapter).Words
	there := "that machine's own sign-in"
	if a.Abroad.Name != "" {
		there = a.Abroad.Payer(a.Adapter).Words
	}
	if !remote || there == here {
		return here
	}
	return fmt.Sprintf("%s (where %s runs on another machine, %s)", here, a.Adapter.Name, there)
}

// warnOfQuota tells of each account that is known to have less of its week left than the budget allows.
func warnOfQuota(agents plan.Agents, allowed float64, note func(string)) {
	told := map[quota.Payer]bool{}
	for _, lineup := range agents {
		for _, account := range lineup.Chain.Consumers {
			week, known := account.Reading(time.Now()).Week()
			if known && !told[account.Payer] && 1-week.Used < allowed {
				told[account.Payer] = true
				note(fmt.Sprintf("%s has %s of its week left, which is less than the quota budget", account, quota.Percent(1-week.Used)))
			}
		}
	}
}

// firstCheckpoint keeps the workspace as it is at the run's start, and returns what keeps it
// at the end. If the first fails it stops the run, before that can write what nobody could undo.
func firstCheckpoint(ctx context.Context, p *plan.Plan, events *stream.Stream, sweeper *sweep.Sweeper) (last func()) {
	if !p.Settings.Checkpoints || p.Branch != nil && ctx.Err() != nil { // the copy may not have been made
		return func() {}
	}
	workspace := p.Request.Workspace
	earlier := ""
	if p.Earlier != nil {
		earlier = p.Earlier.Name
	}
	slow := time.AfterFunc(2*time.Second, func() { events.Note("taking a checkpoint of the workspace; later runs copy only what has changed") })
	var start checkpoint.Start
	var err error
	if p.Branch != nil {
		start, err = checkpoint.BeginInCopy(ctx, workspace, p.Branch.Workdir, events.Dir(), earlier, p.Masker.Values())
	} else {
		start, err = checkpoint.Begin(ctx, workspace, events.Dir(), earlier, p.Masker.Values())
	}
	slow.Stop()
	if err != nil {
		events.Abort(failure.New(failure.Storage, "cannot take a checkpoint of the workspace: %v; make room for it, set HUMANIZE_HOME to "+
			"another folder, or put `checkpoints: false` in the settings to run with no undo", err))
		return func() {}
	}
	if len(start.Omitted) > 0 && p.Branch == nil {
		events.Note("too large or unreadable, so not in the checkpoint and beyond undo: " + checkpoint.Few(start.Omitted))
	}
	if start.Undone {
		events.Note(fmt.Sprintf("%s was undone, so the files lack the work that this resume replays", earlier))
	}
	sweeper.AfterKill.Args, sweeper.AfterKill.Env = checkpoint.EndCommand(workspace, events.Dir())
	return func() {
		lost, err := checkpoint.End(context.WithoutCancel(ctx), workspace, events.Dir())
		if len(lost) > 0 && p.Branch == nil {
			events.Note("deleted or changed by this run, and too large for undo to bring back: " + checkpoint.Few(lost))
		}
		if err != nil {
			events.Note(fmt.Sprintf("cannot take the checkpoint of the run's end: %v; `hmz epic diff` tries again", err))
		}
	}
}

// keepAwake keeps the machine from sleeping, where the system has a program for that. The
// program waits on a pipe from this process, so it ends even if this process is killed.
func keepAwake(epic string) (release func()) {
	const delay = 3 * time.Second // a shorter run is not worth a process
	argv := []string{"systemd-inhibit", "--what=idle:sleep", "--who=hmz", "--why=running " + epic, "/bin/cat"}
	if runtime.GOOS == "darwin" {
		argv = []string{"caffeinate", "-i", "/bin/cat"}
	}
	over := make(chan struct{})
	timer := time.AfterFunc(delay, func() {
		cmd := exec.CommandContext(context.Background(), argv[0], argv[1:]...)
		cmd.Dir = "/"
		cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // with no terminal, it cannot ask for a password
		lifeline, err := cmd.StdinPipe()
		if err != nil || cmd.Start() != nil {
			return // most servers lack the program, and never sleep
		}
		go cmd.Wait() //nolint:errcheck // it fails where sleep cannot be held off, which changes nothing
		<-over
		_ = lifeline.Close()
	})
	return func() {
		timer.Stop()
		close(over)
	}
}
