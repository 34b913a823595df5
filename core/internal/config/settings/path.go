package settings

import (
	"path/filepath"

	"hmz.local/core/internal/config/paths"
)

// Path says where the settings are, for a message.
func Path() string {
	home, _ := paths.Home() // with no home, the file's name has to do
	return filepath.Join(home, fileName)
}
