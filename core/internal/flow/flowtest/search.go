package flowtest

import (
	"strings"
	"testing/fstest"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/fsutil/glob"
)

// folder returns the names of the environment's files as a file system. It has a folder wherever a file lies below.
func (env *environment) folder() fstest.MapFS {
	folder := fstest.MapFS{}
	for name := range env.files {
		if rest, below := strings.CutPrefix(name, env.prefix); below {
			folder[rest] = new(fstest.MapFile)
		}
	}
	return folder
}

func (env *environment) glob(e *effect.Glob) error {
	if _, err := env.resolve(e.Pattern); err != nil {
		return err
	}
	paths, err := glob.Find(env.folder(), strings.TrimPrefix(e.Pattern, env.workdir()+"/"))
	for _, name := range paths {
		e.Result = append(e.Result, effect.Bytes(name))
	}
	return err
}

func (env *environment) exists(e *effect.Exists) error {
	if e.Path == env.workdir() {
		e.Result = true
		return nil
	}
	name, err := env.resolve(e.Path)
	if err != nil {
		return err
	}
	e.Result = name == "." || name+"/" == env.prefix
	for file := range env.files {
		e.Result = e.Result || strings.HasPrefix(file+"/", name+"/")
	}
	return nil
}
