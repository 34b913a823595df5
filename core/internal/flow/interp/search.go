package interp

import (
	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/fsutil/glob"
)

// glob(pattern) returns the paths that match, sorted.
func (env environment) glob(c invocation) (starlark.Value, error) {
	search := &effect.Glob{Env: env.name}
	if err := c.unpack("pattern", &search.Pattern); err != nil {
		return nil, err
	}
	if err := glob.Check(search.Pattern); err != nil {
		return nil, c.errorf("%w", err)
	}
	err := perform(c, search)
	return StringList(search.Result), err
}

// exists(path) reports whether there is a file or a folder at the path.
func (env environment) exists(c invocation) (starlark.Value, error) {
	exists := &effect.Exists{Env: env.name}
	err := c.request(exists, "path", (*nonBlank)(&exists.Path))
	return starlark.Bool(exists.Result), err
}
