package adapter

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

// packagedVersion returns the version of the npm package that installed the
// program at path, or "". Starting such a program only to ask can take seconds.
func packagedVersion(path string) string {
	program, _ := filepath.EvalSymlinks(path) // "" is in no package
	for dir := filepath.Dir(program); strings.Contains(dir, "/node_modules/"); dir = filepath.Dir(dir) {
		var described struct {
			Version string
			Bin     map[string]string
		}
		content, _ := os.ReadFile(filepath.Join(dir, "package.json"))
		if json.Unmarshal(content, &described) == nil && described.Bin[filepath.Base(path)] != "" {
			return VersionIn([]byte(described.Version))
		}
	}
	return ""
}
