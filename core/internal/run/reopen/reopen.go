// Package reopen lets a person go on with one of a run's conversations in the CLI's own
// interface, for `hmz epic open`. It only reads the run's epic.
package reopen

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/resume"
	"hmz.local/sdk/plugin"
)

// A Visit is a conversation that is ready to be opened. Until Close, its run cannot be resumed or removed.
type Visit struct {
	launch.Visit
	io.Closer
	Payer string // who pays for what is said there

	earlier []string // the epics that may have its files, newest first
}

// Prepare finds the last conversation of a role, and its CLI, account and folder. role
// may be the start of a name, or "" if only one has a conversation.
func Prepare(ctx context.Context, workspace string, run epic.Summary, role string) (_ *Visit, err error) {
	held, err := hold(run)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			held.Close()
		}
	}()
	v := &Visit{Closer: held, earlier: (&resume.Earlier{Summary: run}).Dirs()}
	last, err := find(run.Chain(), role)
	if err != nil {
		return nil, err
	}
	v.Conversation = last.Conversation
	if v.Dir, v.Note, err = folderOf(run, workspace, last.opened); err != nil {
		return nil, err
	}
	return v, v.resolve(ctx, workspace, last)
}

func hold(run epic.Summary) (io.Closer, error) {
	switch {
	case run.Imported:
		return nil, fmt.Errorf("%s was imported, to look at; `hmz epic log %[1]s` shows what was said", run.Name)
	case run.State == epic.Running:
		return nil, fmt.Errorf("%s is still running; speak to its agents with `hmz epic say`, or stop it first", run.Name)
	case run.Python || !journal.Exists(run.Dir):
		return nil, fmt.Errorf("%s has no journal, so its conversations cannot be opened; `hmz epic trace %[1]s` shows them", run.Name)
	}
	held, err := journal.Hold(run.Dir)
	if errors.Is(err, journal.ErrHeld) {
		return nil, fmt.Errorf("%s is open in another terminal, or is being resumed; leave it there first", run.Name)
	}
	return held, err
}

// folderOf returns the folder to work in. If the conversation knows it by another path, note says so to the model.
func folderOf(run epic.Summary, workspace string, opened epic.Opened) (dir, note string, err error) {
	const elsewhere = "This conversation may have seen its files at %q. The work is now in %q. Read and change files only there, never under the earlier path."
	switch branch := run.Began.Branch; {
	case opened.Harness != "":
		return "", "", fmt.Errorf("role %s worked on another machine, where hmz cannot open an interface; use `hmz epic continue`", opened.Role)
	case opened.Workdir != run.Began.Workspace && exists(opened.Workdir):
		dir = opened.Workdir
	case branch != nil:
		dir = branch.Workdir
		if !exists(dir) {
			return "", "", fmt.Errorf("the copy that %s worked in is gone, and its work is on the branch %s; go on with `hmz epic continue %[1]s TEXT`", run.Name, branch.Name)
		}
	default:
		dir = workspace
	}
	if dir != run.Began.Workspace {
		note = fmt.Sprintf(elsewhere, run.Began.Workspace, dir)
	}
	return dir, note, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// resolve finds the CLI and the account that the conversation had.
func (v *Visit) resolve(ctx context.Context, workspace string, last conversation) error {
	user, err := settings.Load()
	if err != nil {
		return err
	}
	finder, err := adapter.NewFinder(user, workspace)
	if err != nil {
		return err
	}
	listing, err := finder.Show(ctx, last.CLI)
	if err != nil {
		return err
	}
	if listing.Err != nil {
		return listing.Usable()
	}
	if listing.Manifest.Interactive == nil {
		return fmt.Errorf("the adapter of %s does not say how to open its interface, because it has none that asks for permission, or because the adapter is older than this hmz; "+
			"update the adapter, or go on with `hmz epic continue`", listing.Name)
	}
	around := surroundings(user, os.Environ())
	resolved, err := account.ResolveIn(listing, last.account, user, around)
	if err != nil {
		return fmt.Errorf("role %s: %w", last.opened.Role, err)
	}
	if resolved.Program != "" {
		finder.UseProgram(ctx, &listing, resolved.Program)
	}
	if err := listing.Usable(); err != nil {
		return err
	}
	v.Agent = launch.Agent{Role: last.opened.Role, Model: last.model, Adapter: listing, Account: resolved}
	surveyed, err := resolved.KeepKeys(ctx, listing, account.Conditions{Model: last.model, Workdir: v.Dir, Around: around})
	v.Payer = surveyed.Payer(listing).Words
	return err
}

// surroundings keeps the forges' tokens from the CLI, since the conversation may hold a stranger's text.
func surroundings(user *settings.Settings, environ []string) account.Surroundings {
	tokens := append(forge.TokenVariables(user), user.Scopes.PhoneSecrets...)
	inherited := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(tokens, name)
	})
	return account.Surroundings{Known: environ, Inherited: inherited}
}

// Restore puts the conversation into the CLI's home. It stays there, with whatever the person adds.
func (v *Visit) Restore() error {
	manifest := v.Agent.Adapter.Manifest
	kept := archive.New(silent{}, "", v.earlier, secret.NewSealer(secret.FromEnviron(nil, nil)))
	if err := kept.Restore(manifest, v.Conversation, v.Home()); err != nil {
		return err
	}
	patterns := plugin.SessionPatterns(manifest.Sessions, v.Conversation.ID)
	found := slices.ContainsFunc(patterns, func(pattern string) bool {
		names, _ := fs.Glob(os.DirFS(v.Home()), pattern) // a bad pattern matches nothing
		return len(names) > 0
	})
	if len(patterns) > 0 && !found {
		return fmt.Errorf("conversation %s is neither in the epic nor in %s; `hmz epic log` shows what was said", v.Conversation.ID, v.Home())
	}
	return nil
}

// A silent reporter is for an archive that only restores, which reports nothing.
type silent struct{}

func (silent) Emit(...event.Event) {}
func (silent) Abort(error)         {}
