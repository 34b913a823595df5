package copies

import (
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// siteCustomize has any Python find an editable install in the copy, wherever its virtualenv lies.
//
//go:embed sitecustomize.py
var siteCustomize []byte

// toolVariables name a folder of a project's tools. So does any whose name ends in PATH.
var toolVariables = []string{
	"VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR", "GOBIN", "GOWORK", "GEM_HOME", "BUNDLE_GEMFILE", "PNPM_HOME",
}

// PythonDir returns the folder that a copy adds to PYTHONPATH.
func (r *Record) PythonDir() string { return filepath.Join(r.Side, "python") }

func (r *Record) preparePython() error {
	if err := os.Mkdir(r.PythonDir(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.PythonDir(), "folders"), []byte(r.Original+"\x00"+r.Root), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.PythonDir(), "sitecustomize.py"), siteCustomize, 0o600)
}

// Relocate returns the variables of a process that sees the copy at its own path, and not at the original's.
func (r *Record) Relocate(vars []string) []string {
	if r.IsHome {
		return vars
	}
	moved := slices.Clone(vars)
	pythonPath := []string{r.PythonDir()}
	for i, variable := range moved {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasSuffix(name, "PATH") && !slices.Contains(toolVariables, name) {
			continue
		}
		dirs := strings.Split(value, ":")
		for n, dir := range dirs {
			if filepath.IsAbs(dir) && Move(dir, r.Root, r.Original) == dir { // the copy may lie in the original
				dirs[n] = Move(dir, r.Original, r.Root)
			}
		}
		moved[i] = name + "=" + strings.Join(dirs, ":")
		if name == "PYTHONPATH" && value != "" {
			pythonPath = append([]string{r.PythonDir()}, dirs...)
		}
	}
	return append(moved, "PYTHONPATH="+strings.Join(pythonPath, ":"))
}
