package flowverse

import "hmz.local/core/internal/config/paths"

// UserFolders returns the folders that hold the user's own flows and the installed ones. Some may not exist.
func UserFolders() ([]string, error) {
	user, err := paths.UserFlows()
	if err != nil {
		return nil, err
	}
	installed, err := stored(nil)
	folders := []string{user}
	for _, v := range installed {
		folders = append(folders, v.dir)
	}
	return folders, err
}
