package fence

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// socketsOutside returns the unix sockets now bound outside the writable paths.
// An older Landlock lets a process connect to any, so each is covered by a mount.
func socketsOutside(policy Policy) (paths []string, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(table)) {
		if _, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); named {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	for i := range paths {
		paths[i] = Resolved(paths[i])
	}
	policy.Rules = policy.changes()
	return slices.DeleteFunc(paths, func(path string) bool { return policy.RuleFor(path).Access == Write }), nil
}

// readsInLayer reports a folder that is only to be read, inside a layered one.
// What Landlock allows in the outer folder, such as reaching a socket, holds in it too.
func (p Policy) readsInLayer() bool {
	for _, outer := range p.Rules {
		inside := func(rule Rule) bool { return rule.Access == Read && !rule.Hardening && Within(rule.Path, outer.Path) }
		if outer.Access == Layered && slices.ContainsFunc(p.Rules, inside) {
			return true
		}
	}
	return false
}

func coverSockets(paths []string) error {
	for _, path := range paths {
		if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
			continue
		}
		if err := bind(os.DevNull, path, unopenable); err != nil && !absent(err) {
			return fmt.Errorf("covering %s: %w", path, err)
		}
	}
	return nil
}
