package solo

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

	"hmz.local/core/internal/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/settings"
	"hmz.local/core/internal/version"
)

// Native runs the program on the target, and returns its status.
func Native(ctx context.Context, r Request) (status int, err error) {
	s, err := prepare(ctx, r)
	if err != nil {
		return 0, err
	}
	command := machine.Command{Argv: slices.Clone(r.Argv), Dir: path.Join(s.there.Dir, r.Chdir), Env: s.there.Vars}
	if name := r.Argv[0]; strings.Contains(name, "/") && !path.IsAbs(name) {
		command.Argv[0] = path.Join(command.Dir, name)
	}
	program, _, err := r.Link.Machine(ctx).Find(ctx, command.Argv[0], settings.Environ(command.Env)["PATH"])
	if err != nil {
		return 0, err
	} else if program == "" {
		return 0, MissingError{fmt.Errorf("%s has no %s on its PATH; install it there%s", r.Target, r.Argv[0], strings.TrimSuffix(": "+r.Installs, ": "))}
	}
	command.Env = append(slices.Clone(command.Env), "HUMANIZE="+version.String(), "HUMANIZE_TARGET="+r.Target, "HUMANIZE_WORKSPACE="+s.there.Dir)
	for _, name := range s.accountVariables() {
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
		home, bringBack, err := s.project(ctx, project.Right)
		if err != nil {
			return 0, fmt.Errorf("--project %s: %w", project.Left, err)
		}
		command.Env, homes, undo = append(command.Env, project.Left+"="+home), append(homes, home), append(undo, bringBack)
	}
	for _, carry := range r.Carries {
		remove, err := s.carry(ctx, carry.Left, carry.Right)
		if undo = append(undo, remove); err != nil {
			return 0, fmt.Errorf("--carry %s: %w", carry.Left, err)
		}
	}
	if err := s.confine(&command, program, homes...); err != nil {
		return 0, err
	}
	return s.relay(ctx, s.there.Machine, command)
}

func everything() bundle.Choice { return bundle.Choice{Names: []string{"."}, AnyLink: true} }

// project lends a folder's files in one that goes with the link. bringBack
// returns those of them that have changed there, as a rotated token has, and not here.
func (s *solo) project(ctx context.Context, folder string) (home string, bringBack func() error, err error) {
	here, err := machine.Local{}.OpenDir(folder)
	if err != nil {
		return "", nil, err
	}
	if home, err = s.there.Machine.PrivateDir(ctx); err != nil {
		return "", nil, err
	}
	far, err := s.there.Machine.OpenDir(home)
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
				s.tell(path.Join(folder, entry.Name) + " has changed on both machines; this one's is kept")
			}
		}
		err := cmp.Or(hereErr, farErr)
		for _, name := range changed {
			// By name, so that the target chooses no other file of this machine's.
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

// carry adds to a place in the workdir what it lacks of a folder. remove takes back what has not been changed.
func (s *solo) carry(ctx context.Context, folder, place string) (remove func() error, err error) {
	remove = func() error { return nil }
	here, err := machine.Local{}.OpenDir(folder)
	if err != nil {
		return remove, err
	}
	defer here.Close()
	workdir, err := s.there.Machine.OpenDir(s.there.Dir)
	if err != nil {
		return remove, err
	}
	var made []string // deepest first
	for name := path.Clean(place); name != "."; name = path.Dir(name) {
		if _, err := workdir.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			made = append(made, name)
		}
	}
	if err := workdir.MkdirAll(place); err != nil {
		return remove, err
	}
	far, err := s.there.Machine.OpenDir(path.Join(s.there.Dir, place))
	if err != nil {
		return remove, err
	}
	entries, err := here.List(everything())
	var brought []bundle.Entry
	lacking, blocked := bundle.Choice{Exact: true, AnyLink: true}, map[string]bool{}
	for _, entry := range entries {
		if info, err := far.Lstat(entry.Name); !blocked[path.Dir(entry.Name)] && errors.Is(err, fs.ErrNotExist) {
			brought, lacking.Names = append(brought, entry), append(lacking.Names, entry.Name)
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
