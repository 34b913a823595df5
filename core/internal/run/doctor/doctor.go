// Package doctor looks over what a run would need here, and starts no agent.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/self/crash"
	"hmz.local/sdk/plugin/failure"
)

// A State says how much a finding matters.
type State string

// The states.
const (
	OK    State = "ok"
	Note  State = "note"  // some runs are affected
	Fault State = "fault" // runs will be refused, or fail
)

// A Finding is the result of one check. Unless it is OK, Detail has the next step.
type Finding struct {
	Area   string `json:"area"`
	Name   string `json:"name"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
}

func found(area, name, detail string, err error) Finding {
	if err != nil {
		return Finding{area, name, Fault, err.Error()}
	}
	return Finding{area, name, OK, detail}
}

// withWarnings adds warnings to a finding, which is then no longer OK.
func (f Finding) withWarnings(warnings []string) Finding {
	switch {
	case len(warnings) == 0:
	case f.State == OK:
		f.State = Note
		f.Detail = strings.Join(warnings, "\n")
	default:
		f.Detail += "\n" + strings.Join(warnings, "\n")
	}
	return f
}

// Examine runs every check, and goes on after one that fails.
func Examine(ctx context.Context, workspace string) []Finding {
	user, settingsErr := settings.Load()
	defaults, defaultsErr := settings.LoadDefaults(workspace)
	lock, lockErr := settings.LoadLock(workspace)
	machine, machineErr := paths.Machine()
	user = cmp.Or(user, &settings.Settings{})
	listings := adapter.Finder{Added: user.CLIs, Lock: lock, Afresh: true}.List(ctx)
	spelling := plan.Spelling{Workspace: workspace, User: user, Defaults: defaults}
	for _, l := range listings {
		spelling.CLIs = append(spelling.CLIs, l.Name)
	}
	return slices.Concat([]Finding{
		home(),
		found("files", "machine folder", machine, machineErr),
		found("files", "settings.yaml", "valid", cmp.Or(settingsErr, reportsFault(user))).withWarnings(spelling.OfSettings()),
		found("files", "defaults.yaml", fmt.Sprintf("defaults for %d flows", len(defaults.Names())), defaultsErr).withWarnings(spelling.OfDefaults()),
		found("files", "plugins.lock", pinned(lock), lockErr),
		git(ctx),
	}, adapters(listings), runners(ctx, lock, workspace), signIns(ctx, listings, user, workspace), accounts(listings, user), forgeOf(ctx, workspace, user), phoneOf(user), fenceHere())
}

func pinned(lock settings.Lock) string {
	if len(lock.Runners) == 0 {
		return fmt.Sprintf("%d adapters pinned", len(lock.Pins))
	}
	return fmt.Sprintf("%d adapters and %d runners pinned", len(lock.Pins), len(lock.Runners))
}

// reportsFault returns a mistake in the settings for error reports. No run is refused for one, so only the doctor shows it.
func reportsFault(user *settings.Settings) error {
	if fault := crash.StatusOf(user).Fault; fault != "" {
		return errors.New(fault)
	}
	return nil
}

func home() Finding {
	dir, err := paths.Home()
	existing := dir
	for err == nil {
		var probe *os.File
		if probe, err = os.CreateTemp(existing, ".doctor-"); err == nil {
			return found("files", "home", dir, errors.Join(probe.Close(), os.Remove(probe.Name())))
		} else if errors.Is(err, os.ErrNotExist) && existing != "/" { // the first run will make it
			existing, err = filepath.Dir(existing), nil
		}
	}
	return found("files", "home", "", fmt.Errorf("no run can be recorded: %w; make %s writable, or set HUMANIZE_HOME", err, dir))
}

func git(ctx context.Context) Finding {
	const least = "2.38"
	printed, err := exec.CommandContext(ctx, "git", "--version").Output()
	words := strings.Fields(string(printed))
	if err != nil || len(words) < 3 {
		return Finding{"tools", "git", Note, "snapshots, worktrees and apply need git; install it"}
	}
	parts := strings.Split(words[2], ".")
	if needed, _ := version.ParseRange(">=" + least); !needed.Holds(strings.Join(parts[:min(len(parts), 2)], ".")) {
		return Finding{"tools", "git", Note, fmt.Sprintf("%s is too old for apply; install %s or later", words[2], least)}
	}
	return Finding{"tools", "git", OK, words[2]}
}

func adapters(listings []adapter.Listing) (findings []Finding) {
	var absent []string // nobody has every CLI
	for _, l := range listings {
		optional := failure.KindOf(l.CLI.Err) == failure.Missing && l.CLI.Added == nil && (l.SHA256 == "" || l.Preset)
		if optional && l.CLI.Path == "" {
			absent = append(absent, l.Name)
			continue
		}
		f := found("adapters", l.Name, strings.TrimSpace(l.CLI.Path+" "+l.CLI.Version), nil)
		switch tested := l.Manifest.Tested; {
		case l.Err != nil && l.Path != "":
			f.State, f.Detail = Fault, l.Usable().Error()+"; update or remove it"
		case cmp.Or(l.Err, l.CLI.Err) != nil:
			f.State, f.Detail = Fault, l.Usable().Error()
			if optional {
				f.State = Note
			}
		case l.CLI.Hides != "":
			f.State, f.Detail = Note, l.CLI.Hides
		case l.CLI.Path == "":
			f.Detail = l.Manifest.Description
		case l.Manifest.Unverified:
			f.State = Note
			f.Detail += fmt.Sprintf(" is unverified: no version was run for real; try it with `hmz plugin test %s`", l.Name)
		case l.CLI.Version != "" && len(tested) > 0 && !slices.Contains(tested, l.CLI.Version):
			f.State = Note
			f.Detail += fmt.Sprintf(" is not the version that was tested (%s); try it with `hmz plugin test %s`", strings.Join(tested, ", "), l.Name)
		}
		findings = append(findings, f)
	}
	if absent != nil {
		findings = append(findings, Finding{"adapters", "not installed", Note, strings.Join(absent, ", ") + "; `hmz plugin list` says how to get each"})
	}
	if len(findings) == 0 {
		return []Finding{{"adapters", "any", Fault, "there is none; put hmz-plugin-<name> on PATH or beside hmz"}}
	}
	return findings
}
