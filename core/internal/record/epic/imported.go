package epic

import (
	"fmt"
	"os"
	"path"
	"path/filepath"

	"hmz.local/core/internal/config/paths"
)

// importedFile holds the workspace that an epic was imported into.
const importedFile = ".imported"

// Import makes an epic of workspace from the files that fill puts in a new
// folder. On an error, none is left.
func Import(name, workspace string, fill func(dir string) error) (Summary, error) {
	if there, err := Find("", name); err == nil && there.Name == name {
		return Summary{}, fmt.Errorf("epic %s is here already, in %s", name, there.Dir)
	}
	epics, err := root()
	if err != nil {
		return Summary{}, err
	}
	dir := filepath.Join(epics, paths.Key(workspace), name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return Summary{}, err
	}
	part, err := os.MkdirTemp(filepath.Dir(epics), ".import-")
	if err != nil {
		return Summary{}, err
	}
	defer os.RemoveAll(part)
	if err := fill(part); err != nil {
		return Summary{}, err
	}
	if err := os.WriteFile(filepath.Join(part, importedFile), []byte(workspace), 0o600); err != nil {
		return Summary{}, err
	}
	if err := os.Rename(part, dir); err != nil {
		return Summary{}, err
	}
	return Open(dir)
}

// clearImportedPaths clears the paths in an imported epic, so that an archive cannot make hmz read or dial anything on this machine.
func (s *Summary) clearImportedPaths() {
	into, err := os.ReadFile(filepath.Join(s.Dir, importedFile))
	if err != nil {
		return
	}
	s.Imported = true
	s.Began.Workspace, s.Began.Socket, s.Began.Ticket, s.Began.Resumable = string([]rune(string(into))), "", "", false
	for i := range s.Sessions {
		o := &s.Sessions[i]
		o.Where, o.Home = path.Join("sessions", path.Clean("/"+o.CLI)), ""
	}
}
