package environment

import (
	"io/fs"
	"path"

	"hmz.local/sdk/plugin/failure"
)

// checkRoom refuses new files that would take the place of files that are not to be deleted.
func (r *repository) checkRoom(dir fs.ReadLinkFS, added []string, deleted map[string]bool) error {
	for _, name := range added {
		if found := inTheWay(dir, name, deleted); found != "" {
			return r.noRoom(name, found)
		}
	}
	return nil
}

func (r *repository) noRoom(name, found string) error {
	return failure.New(failure.Conflict, "the new %q would replace %q, which git ignores or does not track there; nothing was changed, so move that away first",
		r.relative(name), r.relative(found))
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
