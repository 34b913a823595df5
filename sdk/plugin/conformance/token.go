package conformance

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// keepsNoToken checks that no file in the home holds the token. It looks while the CLI runs, since some clean up as they exit.
func (s *stage) keepsNoToken(context.Context) error {
	if s.manifest.Dialect == "" {
		return skip("the manifest has no dialect")
	}
	return s.notInHome("the endpoint's token", s.token)
}

func (s *stage) notInHome(what, secret string) error {
	home := os.DirFS(filepath.Join(s.root, "home"))
	return fs.WalkDir(home, ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || !entry.Type().IsRegular() {
			return nil
		}
		if content, _ := fs.ReadFile(home, path); bytes.Contains(content, []byte(secret)) { // it may have gone since
			return fmt.Errorf("%s is in the file ~/%s", what, path)
		}
		return nil
	})
}
