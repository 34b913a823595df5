package doctor

import (
	"fmt"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// fenceHere says which kernel features the fence can use here, and whether they hold an online and an offline policy.
func fenceHere() []Finding {
	means := fence.Probe()
	var has []string
	for _, m := range []struct {
		name    string
		present bool
	}{
		{"namespaces", means.Namespaces}, {fmt.Sprintf("Landlock ABI %d", means.Landlock), means.Landlock > 0},
		{"seccomp", means.Seccomp}, {"Seatbelt (untried)", means.Seatbelt},
	} {
		if m.present {
			has = append(has, m.name)
		}
	}
	findings := []Finding{{"fence", "means", OK, strings.Join(has, ", ")}}
	if means.Fix != "" {
		findings[0].State = Note
		findings[0].Detail = strings.TrimPrefix(findings[0].Detail+"; "+means.Fix, "; ") + "; see docs/guides/fence-in-the-way.md"
	}
	usual := fence.Policy{Online: true, Rules: []fence.Rule{
		{Path: "/", Access: fence.Read},
		{Path: "/home/.ssh", Access: fence.Hidden, Hardening: true},
		{Path: "/home/project", Access: fence.Write},
		{Path: "/home/project/.git/hooks", Access: fence.Read, Hardening: true},
	}}
	offline := usual
	offline.Online = false
	stated := map[string]bool{}
	for _, trial := range []struct {
		name    string
		policy  fence.Policy
		refused State
	}{{"the default grant", usual, Fault}, {`online = "none"`, offline, Note}} {
		gaps, err := means.Gaps(trial.policy)
		if err != nil {
			findings = append(findings, Finding{"fence", trial.name, trial.refused, err.Error()})
			continue
		}
		findings = append(findings, Finding{"fence", trial.name, OK, "can be enforced"})
		for _, gap := range gaps {
			if !stated[gap] {
				stated[gap] = true
				findings = append(findings, Finding{"fence", "gap", Note, gap})
			}
		}
	}
	return findings
}
