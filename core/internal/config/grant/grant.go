// Package grant describes what a role, or a flow's commands, may touch. It
// checks a declaration and enforces nothing.
package grant

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

// A Level is how much of an area is granted.
type Level string

// The levels, from narrowest to widest.
const (
	None Level = "none"
	// Tools applies only to the home. It lets a role read toolchains, their settings
	// without credentials, and the files that the project refers to.
	Tools Level = "tools"
	Read  Level = "read" // read, list and run
	All   Level = "all"
)

// rank orders the levels. It is negative for a word that is not one.
func (l Level) rank() int { return slices.Index([]Level{None, Tools, Read, All}, l) }

// Outside returns the level that l amounts to outside the home, where [Tools] does not exist.
func (l Level) Outside() Level {
	if l == Tools {
		return Read
	}
	return l
}

// A Grant gives each area a level, and names exceptions.
type Grant struct {
	Local  Level `json:"local"`  // the working directory
	User   Level `json:"user"`   // the rest of the home
	System Level `json:"system"` // the rest of the machine
	Online Level `json:"online"` // the network; never Read

	Hosts []string `json:"hosts,omitempty"` // reachable although Online is None
	Read  []string `json:"read,omitempty"`  // paths readable whatever the levels
	Write []string `json:"write,omitempty"` // paths writable whatever the levels
}

// Default is the grant of a role that declares none.
func Default() Grant { return Grant{Local: All, User: Tools, System: Read, Online: All} }

// Complete fills in the levels that g leaves empty and reports all its faults.
// A default is narrowed if need be, so that local >= user >= system.
func Complete(g Grant) (Grant, error) { return g.complete(Default()) }

// Narrow returns wanted, with what it leaves unset taken from g. It fails if the result is wider than g.
func (g Grant) Narrow(wanted Grant) (Grant, error) {
	if wanted.Hosts == nil && cmp.Or(wanted.Online, g.Online) == None {
		wanted.Hosts = g.Hosts
	}
	if wanted.Write == nil {
		wanted.Write = slices.DeleteFunc(slices.Clone(g.Write), func(name string) bool { return slices.Contains(wanted.Read, name) })
	}
	if wanted.Read == nil {
		wanted.Read = g.Read
	}
	wanted, err := wanted.complete(g)
	wanted = g.Lend(wanted)
	if err == nil && !g.Covers(wanted) {
		err = fmt.Errorf("%s is wider than %s; widen the role where the flow declares it", wanted, g)
	}
	return wanted, err
}

// Lend returns what a holder of g passes on to a role that asks for wanted. A role that asks
// to read the home gets only [Tools] if g has no more. The caller must check that g covers the result.
func (g Grant) Lend(wanted Grant) Grant {
	if g.User == Tools && wanted.User == Read {
		wanted.User = Tools
	}
	return wanted
}

func (g Grant) complete(def Grant) (Grant, error) {
	var faults []error
	outer, above := "", All
	for _, area := range []struct {
		name     string
		level    *Level
		fallback Level
	}{{"local", &g.Local, def.Local}, {"user", &g.User, def.User}, {"system", &g.System, def.System}} {
		ceiling := above.Outside()
		switch level := *area.level; {
		case level == "" && area.fallback.rank() > ceiling.rank():
			*area.level = ceiling
		case level == "":
			*area.level = area.fallback
		case level.rank() < 0 && area.name == "user":
			faults = append(faults, fmt.Errorf("user = %q is not a level; use one of: none, tools, read, all", level))
			continue
		case level.rank() < 0, level == Tools && area.name != "user":
			faults = append(faults, fmt.Errorf("%s = %q is not a level; use one of: none, read, all", area.name, level))
			continue
		case level.rank() > ceiling.rank():
			faults = append(faults, fmt.Errorf("%s = %q is wider than %s = %q; widen %[3]s, or name paths in read= or write=",
				area.name, level, outer, above))
		}
		outer, above = area.name, *area.level
	}
	if g.Online == "" {
		g.Online = def.Online
	}
	return g, errors.Join(append(faults, g.exceptionFaults()...)...)
}

func (g Grant) exceptionFaults() (faults []error) {
	if g.Online != None && g.Online != All {
		faults = append(faults, fmt.Errorf("online = %q is not a level of the network; use none or all", g.Online))
	}
	if g.Online == All && len(g.Hosts) > 0 {
		faults = append(faults, errors.New(`hosts= limits nothing while every host is open; add online = "none"`))
	}
	for _, host := range g.Hosts {
		if !isHost(host) {
			faults = append(faults, fmt.Errorf("hosts: %q is not host, host:port or *.suffix", host))
		}
	}
	if slices.Contains(g.Read, "") || slices.Contains(g.Write, "") {
		faults = append(faults, errors.New("read= and write= cannot hold an empty path"))
	}
	for _, name := range slices.Concat(g.Read, g.Write) {
		if first, _, _ := strings.Cut(name, "/"); len(first) > 1 && first[0] == '~' || strings.ContainsAny(name, "*\x00") || strings.HasPrefix(name, "$") {
			faults = append(faults, fmt.Errorf("%q is not expanded; name one file or folder, with ~/ for your home", name))
		}
	}
	for _, name := range g.Write {
		if slices.ContainsFunc(g.Read, func(other string) bool { return path.Clean(other) == path.Clean(name) }) {
			faults = append(faults, fmt.Errorf("%q is in both read= and write=; keep one", name))
		}
		if path.Clean(name) == "." && name != "" && g.Local != All {
			faults = append(faults, fmt.Errorf("write = [%q] undoes local = %q; keep one", name, g.Local))
		}
	}
	return faults
}

func isHost(pattern string) bool {
	host := strings.TrimPrefix(pattern, "*.")
	parsed, err := url.Parse("//" + host)
	return err == nil && parsed.Host == host && parsed.Hostname() != "" && !strings.ContainsAny(host, "*,")
}

// String gives the grant on one line, such as "local=all user=tools system=read online=all".
func (g Grant) String() string {
	text := fmt.Sprintf("local=%s user=%s system=%s online=%s", g.Local, g.User, g.System, g.Online)
	return text + list("hosts", g.Hosts) + list("read", g.Read) + list("write", g.Write)
}

func list(name string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return " " + name + "=" + strings.Join(items, ",")
}

// Covers reports whether g allows all that other does. Each path or host that other names
// must be named by g too, whatever g's levels, since naming a path can open what a level hides.
func (g Grant) Covers(other Grant) bool {
	within := func(items []string, open bool, held ...[]string) bool {
		return open || !slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(slices.Concat(held...), item) })
	}
	return g.Local.rank() >= other.Local.rank() && g.User.rank() >= other.User.rank() &&
		g.System.rank() >= other.System.rank() && g.Online.rank() >= other.Online.rank() &&
		within(other.Hosts, g.Online == All, g.Hosts) &&
		within(other.Read, false, g.Read, g.Write) && within(other.Write, false, g.Write)
}
