package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A checkout is a repository in the lab.
type checkout struct {
	*lab
	dir string
}

// newCheckout commits files, which are keyed by their paths.
func (l *lab) newCheckout(name string, files map[string]string) (checkout, error) {
	c := checkout{l, l.path(name)}
	for path, content := range files {
		path = filepath.Join(c.dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return c, err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return c, err
		}
	}
	return c, run(c.shell(`git init -q && git add . && git -c gc.auto=0 commit -qm first && git gc -q`))
}

func (c checkout) shell(script string) *exec.Cmd {
	cmd := c.command("sh", "-ec", script)
	cmd.Dir = c.dir
	return cmd
}

// smallProject returns the files of a project of 50 sources in five folders.
func smallProject() map[string]string {
	files := map[string]string{".gitignore": "build/\n", "README.md": "# A project\n"}
	for i := range 50 {
		files[fmt.Sprintf("src/%d/%d.js", i/10, i)] = strings.Repeat(fmt.Sprintf("export const value%d = %[1]d\n", i), 40)
	}
	return files
}
