package flowverse

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/fsutil/tree"
)

// Shelf returns where the flow at path gets its skills.
func Shelf(path string) *skill.Shelf {
	if filepath.Base(path) != entryFile {
		return &skill.Shelf{}
	}
	shelf := &skill.Shelf{Dir: filepath.Dir(path)}
	if v, r, ok := installedAt(path); ok && shelf.Dir == filepath.Join(v.dir, r.ID()) {
		shelf.Installed = r.Skills
	}
	return shelf
}

// CheckSkills reports the skills that flows name and lack. It fetches none.
func CheckSkills(flows []*interp.Flow) error {
	var faults []error
	for _, f := range flows {
		shelf := Shelf(f.Path)
		for _, role := range f.Roles {
			if err := shelf.Check(role.Skills); err != nil {
				faults = append(faults, fmt.Errorf("%s: role %s: %w", f.Path, role.Name, err))
			}
		}
	}
	return errors.Join(faults...)
}

// addSkills copies into a staged release the skills that its roles name by URL,
// and returns them as its record lists them.
func addSkills(ctx context.Context, dir string, module *interp.Module) (map[string][]string, error) {
	shelf, byURL, fetched := &skill.Shelf{Dir: dir}, map[string][]string{}, map[string]*skill.Skill{}
	for _, f := range module.Flows {
		for _, role := range f.Roles {
			for _, ref := range role.Skills {
				skills, err := shelf.Get(ctx, []string{ref})
				if err != nil {
					return nil, fmt.Errorf("role %s: %w", role.Name, err)
				}
				var names []string
				for _, s := range skills {
					names, fetched[s.Name] = append(names, s.Name), s
				}
				if skill.IsURL(ref) {
					byURL[skill.Shown(ref)] = names
				}
			}
		}
	}
	for _, own := range skill.Names(dir) {
		delete(fetched, own)
	}
	for name, s := range fetched {
		to := filepath.Join(dir, skill.Folder, name)
		if err := errors.Join(os.RemoveAll(to), tree.Write(to, s.Files)); err != nil {
			return nil, err
		}
	}
	return byURL, nil
}
