package environment

import (
	"context"
	"strings"

	"hmz.local/core/internal/machine"
)

// Glob returns the sorted paths, relative to the environment, that match a pattern and that a command there could see.
func (e *Environment) Glob(ctx context.Context, pattern string) (paths []string, err error) {
	err = e.withFencedFile("search for", pattern, func(dir machine.Files, name string) error {
		if strings.HasSuffix(pattern, "/") {
			name += "/" // it asks for folders, and cleaning the path took it off
		}
		paths, err = dir.Glob(ctx, name)
		return err
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return paths, err
}

// PathExists reports whether there is a file or a folder at a path, which is as for [Environment.Read].
func (e *Environment) PathExists(path string) (found bool, err error) {
	err = e.withFencedFile("look for", path, func(dir machine.Files, name string) error {
		found, err = dir.Exists(name)
		return err
	})
	return found, err
}
