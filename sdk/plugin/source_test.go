package plugin_test

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

// A package of the copy does not compile without what it embeds.
func TestSourceHasWhatItEmbeds(t *testing.T) {
	source, directive := plugin.Source(), regexp.MustCompile(`(?m)^\s*//go:embed (.*)`)
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(source, name)
		for _, match := range directive.FindAllSubmatch(text, -1) {
			for pattern := range strings.FieldsSeq(string(match[1])) {
				if found, _ := fs.Glob(source, path.Join(path.Dir(name), pattern)); len(found) == 0 {
					t.Errorf("the copy lacks %s, which %s embeds", pattern, name)
				}
			}
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
