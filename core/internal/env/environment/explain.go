package environment

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/explain"
	"hmz.local/core/internal/machine/fence/layout"
)

const (
	// explainPatience is how long a failure waits for another machine's explanation.
	explainPatience = 10 * time.Second
	// mostBlocked bounds the refused hosts that are kept for one process.
	mostBlocked = 32
)

// A Watch remembers how a process was fenced, so that it can explain a failure.
// It is safe for concurrent use.
type Watch struct {
	on        machine.Machine
	command   machine.Command
	variables []string
	masker    secret.Masker

	mu      sync.Mutex
	blocked []string
}

// Watch begins to watch a command that is about to start on a machine.
func (e *Environment) Watch(on machine.Machine, command *machine.Command) *Watch {
	w := &Watch{on: on, command: *command, variables: e.UserVariables, masker: e.Masker}
	if tell := command.Blocked; tell != nil {
		command.Blocked = func(address string) {
			w.noteBlocked(address)
			tell(address)
		}
	}
	return w
}

func (w *Watch) noteBlocked(address string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.blocked) < mostBlocked && !slices.Contains(w.blocked, address) {
		w.blocked = append(w.blocked, address)
	}
}

// Explain says what the fence withheld of the things that a failure's output
// names, and what lifts it. It returns "" if the fence is not the cause. flag is
// what goes before a variable's name to pass it to this process.
func (w *Watch) Explain(ctx context.Context, output, flag string) string {
	// Masking comes first, since quoting or splitting a path could disguise a secret in it.
	clues := explain.Read(w.masker.Text(output), w.withheld())
	report := explain.Report{Unset: clues.Unset, Flag: flag}
	request := w.command.Layout
	report.Nameless = clues.Nameless && request != nil
	if request == nil || len(clues.Paths)+len(clues.Blocked)+len(clues.Unreached)+len(clues.Refused) == 0 {
		return report.String()
	}
	ctx, cancel := context.WithTimeout(ctx, explainPatience)
	defer cancel()
	findings, err := w.on.Explain(ctx, machine.ExplainQuery{Layout: *request, Files: w.command.Files, Grafts: w.command.Grafts, Clues: clues})
	if err != nil { // the failure itself matters more than its explanation
		return report.String()
	}
	report.Findings, report.Grant, report.Extra = findings, request.Grant, request.Extra
	if !w.on.IsLocal() {
		facts, _ := w.on.Facts(ctx) // the machine has just answered, so it is linked
		report.Machine = facts.Name
	}
	return w.masker.Text(report.String())
}

// withheld returns the hosts and the user's variables that the process did not get.
func (w *Watch) withheld() explain.Withheld {
	given := map[string]bool{"PWD": true}
	for _, variable := range w.command.Env {
		name, _, _ := strings.Cut(variable, "=")
		given[name] = true
	}
	variables := slices.DeleteFunc(slices.Clone(w.variables), func(name string) bool { return given[name] })
	w.mu.Lock()
	defer w.mu.Unlock()
	return explain.Withheld{Hosts: slices.Clone(w.blocked), Variables: variables, Command: w.command.Argv}
}

// blockedNotice is what the user is told when the proxy refuses a host:port, whether or not the process then
// fails.
func blockedNotice(request layout.Request, address string) machine.Notice {
	finding := explain.BlockedHost(address)
	report := explain.Report{Findings: []explain.Finding{finding}, Grant: request.Grant, Extra: request.Extra}
	text := "the fence blocked " + address + ", because " + finding.Why + ".\n" + report.Advice()
	return machine.Notice{Text: strings.TrimSpace(text)}
}
