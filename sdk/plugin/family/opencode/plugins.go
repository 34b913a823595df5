package opencode

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// projectPlugin returns a file, between workdir and its repository's root, that makes the CLI load
// a plugin, or "". opencode has a second loader of these, which no switch turns off.
func (c CLI) projectPlugin(workdir string) string {
	// A JSON escape could spell the key "plugin", so an escaped letter counts as a match too.
	listsOne := regexp.MustCompile(`"plugins?"\s*(/|:\s*(/|\[\s*[^\s\]]))|\\u00[67]`)
	own := "." + c.App + "/"
	for dir, _ := filepath.EvalSymlinks(workdir); dir != ""; dir = filepath.Dir(dir) {
		folder := os.DirFS(dir)
		for _, pattern := range []string{"plugin/*.[jt]s", "plugins/*.[jt]s"} {
			if found, _ := fs.Glob(folder, own+pattern); len(found) > 0 {
				return filepath.Join(dir, found[0])
			}
		}
		for _, name := range []string{c.App + ".json", c.App + ".jsonc", own + c.App + ".json", own + c.App + ".jsonc"} {
			if info, err := fs.Stat(folder, name); err != nil || !info.Mode().IsRegular() {
				continue
			}
			if text, _ := fs.ReadFile(folder, name); listsOne.Match(text) { // what hmz cannot read, the CLI cannot either
				return filepath.Join(dir, name)
			}
		}
		if _, err := fs.Stat(folder, ".git"); err == nil || dir == filepath.Dir(dir) {
			break
		}
	}
	return ""
}
