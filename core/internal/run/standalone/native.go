package standalone

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
)

// Native runs the program on the target, and returns its status.
func Native(ctx context.Context, r Request) (status int, err error) {
	l, err := prepare(ctx, r)
	if err != nil {
		return 0, err
	}
	command := machine.Command{Argv: slices.Clone(r.Argv), Dir: path.Join(l.env.Dir, r.Chdir), Env: l.env.Vars}
	if name := r.Argv[0]; strings.Contains(name, "/") && !path.IsAbs(name) {
		command.Argv[0] = path.Join(command.Dir, name)
	}
	program, _, err := r.Link.Machine(ctx).Find(ctx, command.Argv[0], settings.Environ(command.Env)["PATH"])
	if err != nil {
		return 0, err
	}
	if program == "" {
		return 0, MissingError{fmt.Errorf("%s has no %s on its PATH; install it there%s", r.Target, r.Argv[0], strings.TrimSuffix(": "+r.Installs, ": "))}
	}
	command.Env = slices.Concat(command.Env, remoteshell.Markers(r.Target, l.env.Dir))
	for _, name := range l.accountVariables() {
		if value, set := os.LookupEnv(name); set && !slices.Contains(r.Hush, name) && !slices.Contains(r.Private, name) {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	var undo []func() error
	defer func() {
		for _, step := range slices.Backward(undo) {
			err = errors.Join(err, step())
		}
	}()
	var homes []string
	for _, project := range r.Projects {
		home, bringBack, err := l.project(ctx, project.Right)
		if err != nil {
			return 0, fmt.Errorf("--project %s: %w", project.Left, err)
		}
		command.Env = append(command.Env, project.Left+"="+home)
		homes = append(homes, home)
		undo = append(undo, bringBack)
	}
	for _, carry := range r.Carries {
		remove, err := l.carry(ctx, carry.Left, carry.Right)
		undo = append(undo, remove)
		if err != nil {
			return 0, fmt.Errorf("--carry %s: %w", carry.Left, err)
		}
	}
	if err := l.confine(&command, program, homes...); err != nil {
		return 0, err
	}
	command.Stderr = r.Err
	return machine.Attach(ctx, l.env.Machine, command, r.In, r.Out)
}

func everything() bundle.Choice { return bundle.Choice{Names: []string{"."}, AnyLink: true} }

// project copies a local folder into a private folder on the target, and returns that as home. bringBack
// copies back each file that has changed there but not here, such as a token that was refreshed.
func (l *launch) project(ctx context.Context, folder string) (home string, bringBack func() error, err error) {
	here, err := machine.Local{}.OpenDir(folder)
	if err != nil {
		return "", nil, err
	}
	if home, err = l.env.Machine.PrivateDir(ctx); err != nil {
		return "", nil, err
	}
	far, err := l.env.Machine.OpenDir(home)
	if err != nil {
		return "", nil, err
	}
	lent, err := here.List(everything())
	if err == nil {
		_, err = machine.Carry(ctx, here, far, everything())
	}
	return home, func() error {
		defer here.Close()
		hereNow, hereErr := byName(here)
		farNow, farErr := byName(far)
		var changed []string
		for _, entry := range lent {
			switch now := farNow[entry.Name]; {
			case now == entry || now.Type != tar.TypeReg || entry.Type != tar.TypeReg:
			case hereNow[entry.Name] == entry:
				changed = append(changed, entry.Name)
			default:
				l.tell(path.Join(folder, entry.Name) + " has changed on both machines; this one's is kept")
			}
		}
		err := cmp.Or(hereErr, farErr)
		for _, name := range changed {
			// Copy back only names that were lent, so that the target cannot choose which local file is written.
			content, failed := fs.ReadFile(far, name)
			if failed == nil {
				failed = here.WriteFile(name, content)
			}
			err = errors.Join(err, failed)
		}
		return err
	}, err
}

func byName(dir machine.Dir) (map[string]bundle.Entry, error) {
	entries, err := dir.List(everything())
	named := make(map[string]bundle.Entry, len(entries))
	for _, entry := range entries {
		named[entry.Name] = entry
	}
	return named, err
}

// carry copies a local folder to the relative path dest in the workdir, without replacing any file
// there. remove deletes what carry added, unless it has been changed since.
func (l *launch) carry(ctx context.Context, folder, dest string) (remove func() error, err error) {
	remove = func() error { return nil }
	here, err := machine.Local{}.OpenDir(folder)
	if err != nil {
		return remove, err
	}
	defer here.Close()
	workdir, err := l.env.Machine.OpenDir(l.env.Dir)
	if err != nil {
		return remove, err
	}
	var made []string // deepest first
	for name := path.Clean(dest); name != "."; name = path.Dir(name) {
		if _, err := workdir.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			made = append(made, name)
		}
	}
	if err := workdir.MkdirAll(dest); err != nil {
		return remove, err
	}
	far, err := l.env.Machine.OpenDir(path.Join(l.env.Dir, dest))
	if err != nil {
		return remove, err
	}
	entries, err := here.List(everything())
	var brought []bundle.Entry
	lacking := bundle.Choice{Exact: true, AnyLink: true}
	blocked := map[string]bool{} // names that are not folders on the target, and all below them
	for _, entry := range entries {
		if info, err := far.Lstat(entry.Name); !blocked[path.Dir(entry.Name)] && errors.Is(err, fs.ErrNotExist) {
			brought = append(brought, entry)
			lacking.Names = append(lacking.Names, entry.Name)
		} else {
			blocked[entry.Name] = blocked[path.Dir(entry.Name)] || err != nil || !info.IsDir()
		}
	}
	if err == nil && len(brought) > 0 {
		_, err = machine.Carry(ctx, here, far, lacking)
	}
	return func() error {
		now, err := byName(far)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		for _, entry := range slices.Backward(brought) {
			if now[entry.Name] == entry && (entry.Type != tar.TypeDir || isEmpty(far, entry.Name)) {
				err = errors.Join(err, far.RemoveAll(entry.Name))
			}
		}
		for _, name := range made {
			if isEmpty(workdir, name) {
				err = errors.Join(err, workdir.RemoveAll(name))
			}
		}
		return err
	}, err
}

func isEmpty(dir machine.Dir, name string) bool {
	entries, err := fs.ReadDir(dir, name)
	return err == nil && len(entries) == 0
}
