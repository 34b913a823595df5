package environment

import "hmz.local/core/internal/machine"

// Patch replaces a file with what edit makes of it, unless edit declines.
func (e *Environment) Patch(path string, edit func(content string) (string, bool)) (patched bool, err error) {
	err = e.withFencedFile("patch", path, func(dir machine.Files, name string) error {
		content, err := readRegular(dir, name)
		if err != nil {
			return err
		}
		content, patched = edit(content)
		if !patched {
			return nil
		}
		return dir.WriteFile(name, []byte(content))
	})
	return patched, err
}
