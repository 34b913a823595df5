package layout

import (
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// restoredIn returns the names of the files that the CLI writes anew in an entry of Config.
func (p Places) restoredIn(entry string) (names []string) {
	for _, file := range p.Restores {
		if name, inside := strings.CutPrefix(file, entry+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

// restoredFolders returns the entries of Config that hold such files.
func (p Places) restoredFolders() []string {
	return slices.DeleteFunc(slices.Clone(p.Config), func(entry string) bool { return p.restoredIn(entry) == nil })
}

// guardRestored guards the folders of Config that the CLI itself must write. Each gets
// a private layer, or else is swept. It comes before guardSettings, which would make them read-only.
func (p *planner) guardRestored() {
	if p.CLI == nil {
		return
	}
	for _, entry := range p.CLI.restoredFolders() {
		guard := p.CLI.guardOf(entry, p.Workdir)
		real := p.real(guard.Path)
		isLink := real != filepath.Join(p.real(filepath.Dir(guard.Path)), filepath.Base(guard.Path))
		if isLink || p.named[real] || p.access(real) != fence.Write {
			continue
		}
		p.guarded[guard.Path] = true
		p.guarded[real] = true
		if fence.Probe().Namespaces && isDir(real) {
			p.restored = append(p.restored, real)
			continue
		}
		guard.Path = real
		p.watch(guard)
	}
}
