package copies

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// findInstalls has the untracked folders of dependencies count as ignored. Many a
// project's .gitignore does not name the folder that its user chose for a virtualenv.
func (j *job) findInstalls(source *os.Root) {
	for _, name := range j.Untracked {
		isInstall := filepath.Base(name) == "node_modules" || has(source, name+"/pyvenv.cfg") || has(source, name+"/conda-meta")
		if isInstall && has(source, name) {
			j.installs = append(j.installs, name)
		}
	}
	j.Ignored = slices.Concat(j.Ignored, j.installs)
}

// ignoreInstalls has git ignore those folders in the copy, so that what is installed there later is no change.
func (j *job) ignoreInstalls(into *os.Root) error {
	for _, name := range j.installs {
		if !slices.Contains(j.carried, name) {
			continue
		}
		file, err := into.OpenFile(name+"/.gitignore", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		_, err = file.WriteString("*\n")
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// mostShared bounds the mounts that [Record.Shared] takes.
const mostShared = 64

// sharedFolders returns the ignored folders that lie beside the subfolder, or beside a folder above it.
func (j *job) sharedFolders(into *os.Root) (shared []string) {
	if j.Prefix == "" {
		return nil
	}
	above := NamesOf([]string{j.Prefix}).parents()
	above["."] = true
	for _, name := range j.carried {
		if info, err := into.Lstat(name); err == nil && info.IsDir() && above[filepath.Dir(name)] && len(shared) < mostShared {
			shared = append(shared, name)
		}
	}
	return shared
}
