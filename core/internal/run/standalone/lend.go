package standalone

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
)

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
