package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/fsutil/atomicfile"
)

// A conversation's files are masked in the epic. What the mask covers is sealed beside them,
// so that a resumed agent remembers a file as it was, and never writes asterisks into it.

// sealOf returns the place of the seal for a file of an epic.
func sealOf(epicDir, file string) string {
	return filepath.Join(epicDir, "sealed", strings.TrimPrefix(file, epicDir))
}

// seal returns data as the epic's file is to have it.
func (a *archive) seal(file string, data []byte) ([]byte, error) {
	masked, seal, err := a.sealer.Seal(data, nil)
	if err != nil {
		return nil, err
	}
	path := sealOf(a.dir, file)
	if seal == nil {
		_ = os.Remove(path) // the copy from another home may have had one
		return masked, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return masked, atomicfile.Write(path, seal, 0o600)
}

// unseal returns the true content of a file, which may be an earlier epic's.
func (a *archive) unseal(file string, data []byte) ([]byte, error) {
	for _, dir := range a.earlier {
		if !strings.HasPrefix(file, dir+string(filepath.Separator)) {
			continue
		}
		seal, err := os.ReadFile(sealOf(dir, file))
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err == nil {
			data, err = a.sealer.Unseal(data, seal)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; put the key back, or delete %s to go on with the secrets masked", err, filepath.Join(dir, "sealed"))
		}
	}
	return data, nil
}
