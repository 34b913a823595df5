package starlib

import (
	"path"
	"path/filepath"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/fsutil/glob"
)

// pathFunctions work on the text of a path, as Python's os.path does.
func pathFunctions() map[string]function {
	return map[string]function{
		"join":     joinPath,
		"relpath":  relativePath,
		"match":    matchPath,
		"normpath": onPath(func(name string) starlark.Value { return starlark.String(path.Clean(name)) }),
		"isabs":    onPath(func(name string) starlark.Value { return starlark.Bool(path.IsAbs(name)) }),
		"dirname":  onPath(func(name string) starlark.Value { return splitPath(name)[0] }),
		"basename": onPath(func(name string) starlark.Value { return splitPath(name)[1] }),
		"split":    onPath(func(name string) starlark.Value { return splitPath(name) }),
		"splitext": onPath(splitExtension),
	}
}

func onPath(fn func(name string) starlark.Value) function {
	return func(c call) (starlark.Value, error) {
		var name string
		err := c.unpack("path", &name)
		return fn(name), err
	}
}

func splitPath(name string) starlark.Tuple {
	folder, base := path.Split(name)
	if trimmed := strings.TrimRight(folder, "/"); trimmed != "" {
		folder = trimmed
	}
	return starlark.Tuple{starlark.String(folder), starlark.String(base)}
}

// splitExtension takes no dot at the start of a name for an extension's.
func splitExtension(name string) starlark.Value {
	_, base := path.Split(name)
	extension := path.Ext(strings.TrimLeft(base, "."))
	return starlark.Tuple{starlark.String(strings.TrimSuffix(name, extension)), starlark.String(extension)}
}

// joinPath is join(*parts). An absolute part starts the path again.
func joinPath(c call) (starlark.Value, error) {
	if len(c.args) == 0 || len(c.kwargs) > 0 {
		return nil, c.errorf("give one or more strings, without names")
	}
	var joined textBuilder
	for _, arg := range c.args {
		part, ok := starlark.AsString(arg)
		switch {
		case !ok:
			return nil, c.errorf("got %s, want only strings", arg.Type())
		case path.IsAbs(part):
			joined.Reset()
		case joined.Len() > 0 && !strings.HasSuffix(joined.String(), "/"):
			part = "/" + part
		}
		if err := joined.add(part); err != nil {
			return nil, c.errorf("%w", err)
		}
	}
	return starlark.String(joined.String()), nil
}

// relativePath is relpath(path, start). A flow has no current folder, so both must be absolute or both relative.
func relativePath(c call) (starlark.Value, error) {
	var name, start string
	if err := c.unpack("path", &name, "start", &start); err != nil {
		return nil, err
	}
	relative, err := filepath.Rel(start, name)
	if err != nil {
		return nil, c.errorf("cannot tell the way from %.200q to %.200q; join both to an environment's workdir first", start, name)
	}
	return starlark.String(relative), nil
}

// matchPath is match(pattern, path).
func matchPath(c call) (starlark.Value, error) {
	var pattern, name string
	if err := c.unpack("pattern", &pattern, "path", &name); err != nil {
		return nil, err
	}
	if err := c.spend(len(pattern) * len(name) / 16); err != nil {
		return nil, err
	}
	fits, err := glob.Match(pattern, name)
	if err != nil {
		return nil, c.errorf("%w", err)
	}
	return starlark.Bool(fits), nil
}
