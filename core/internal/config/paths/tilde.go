package paths

import (
	"os"
	"strings"
)

// Expand reads a leading ~ as the user's home. If there is none, it returns
// path unchanged beside the error.
func Expand(path string) (string, error) {
	if !strings.HasPrefix(path+"/", "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path, err
	}
	return home + path[1:], nil
}
