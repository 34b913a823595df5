package flowverse

import (
	"fmt"
	"os"

	"hmz.local/core/internal/machine/fence"
)

// PlaceVariable names a workspace, if it is set. Every flow and test that this process reads must then pass [CheckPlace].
const PlaceVariable = "HUMANIZE_FLOWS_WITHIN"

// CheckPlace refuses a file that no other agent may have hmz read as a flow, since a flow can read the files beside it.
// It must come before the file is read, because the error of one that is no flow quotes its words.
func CheckPlace(workspace, path string) error {
	folders, err := UserFolders()
	if err != nil || IsShipped(path) {
		return err
	}
	for _, folder := range append(folders, workspace) {
		if fence.Within(fence.Resolved(path), fence.Resolved(folder)) {
			return nil
		}
	}
	return fmt.Errorf("another agent cannot use %s, which lies outside the workspace and the user's own flows; copy it to .hmz/flows", path)
}

// checkPlace holds the source to [PlaceVariable].
func (s source) checkPlace() error {
	if workspace := os.Getenv(PlaceVariable); workspace != "" {
		return CheckPlace(workspace, s.path())
	}
	return nil
}
