package environment

import (
	"io/fs"
	"path"

	"hmz.local/sdk/plugin/failure"
)

// checkRoom refuses new files that would take the place of ignored ones, which
// git would overwrite without a word.
func (r *repository) checkRoom(changes []change) error {
	dir, err := r.env.Machine.OpenDir(r.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	deleted := map[string]bool{}
	for _, c := range changes {
		deleted[c.path] = c.status == "D"
	}
	for _, c := range changes {
		if c.status != "A" && (c.status != "T" || c.oldMode != nestedMode) {
			continue
		}
		if name := inTheWay(dir, c.path, deleted); name != "" {
			return failure.New(failure.Conflict, "the new %q would replace %q, which git ignores there; nothing was changed, so move that away first",
				r.relative(c.path), r.relative(name))
		}
	}
	return nil
}

// inTheWay returns a file at, above or below name that is not to be deleted.
func inTheWay(dir fs.ReadLinkFS, name string, deleted map[string]bool) string {
	for end := range len(name) + 1 {
		if end < len(name) && name[end] != '/' {
			continue
		}
		switch info, err := dir.Lstat(name[:end]); {
		case err != nil, deleted[name[:end]]:
			return ""
		case !info.IsDir():
			return name[:end]
		}
	}
	entries, _ := fs.ReadDir(dir, name)
	for _, entry := range entries {
		if found := inTheWay(dir, path.Join(name, entry.Name()), deleted); found != "" {
			return found
		}
	}
	return ""
}
