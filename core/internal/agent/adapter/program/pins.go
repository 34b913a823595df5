package program

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"hmz.local/core/internal/config/settings"
)

// platform is the key of this machine's checksums in a lock file.
const platform = runtime.GOOS + "-" + runtime.GOARCH

// Pins are what a project asks of one kind of program.
type Pins struct {
	Noun   string // "adapter" or "runner"
	Prefix string // of the programs' file names
	File   string // the lock file
	ByName map[string]settings.Pin
}

// A MisfitError says that nothing installed is what a project pins.
type MisfitError struct{ Message string }

func (e *MisfitError) Error() string { return e.Message }

// Misfit returns a [*MisfitError] that says what the pin of that name wants, and what was found instead.
func (p Pins) Misfit(name, wanted string, found ...string) error {
	instead := cmp.Or(strings.Join(found, ", and "), "none is on PATH or beside hmz")
	return &MisfitError{fmt.Sprintf("%s pins %s, but %s; install that, or run `hmz plugin pin %s` to take what is here", p.File, wanted, instead, name)}
}

// Names returns, in order, the names of the programs that are installed or pinned.
func (p Pins) Names() []string {
	names := slices.AppendSeq(Names(p.Prefix), maps.Keys(p.ByName))
	slices.Sort(names)
	return slices.Compact(names)
}

// Choose returns the first program of that name that the project allows, and its checksum
// if it is pinned. It executes none. If none is installed or pinned, all its results are empty.
func (p Pins) Choose(name string) (path, sum string, err error) {
	pin, pinned := p.ByName[name]
	wanted := pin.SHA256[platform]
	var others []string
	for path := range Executables(Dirs(), p.Prefix+name) {
		if !pinned {
			return path, "", nil
		}
		switch sum, err := Checksum(path); {
		case err != nil:
			others = append(others, err.Error())
		case sum == wanted:
			return path, sum, nil
		default:
			others = append(others, fmt.Sprintf("%s has SHA-256 %.16s", path, sum))
		}
	}
	if !pinned {
		return "", "", nil
	}
	build := fmt.Sprintf("SHA-256 %.16s", wanted)
	if wanted == "" {
		build = "no checksum for " + platform
	}
	return "", "", p.Misfit(name, fmt.Sprintf("the %s %s %s with %s", p.Noun, name, pin.Version, build), others...)
}

// CheckVersion returns a [*MisfitError] if the program at path, which has that version, is pinned to another.
func (p Pins) CheckVersion(name, path, version string) error {
	pin, pinned := p.ByName[name]
	if !pinned || version == pin.Version {
		return nil
	}
	return p.Misfit(name, "version "+pin.Version+" of the "+p.Noun, path+" is version "+version)
}

// Renew returns old, updated to the program at path. It keeps other platforms' checksums if the version is the same.
func Renew(old settings.Pin, path, version string) (settings.Pin, error) {
	sum, err := Checksum(path)
	pin := settings.Pin{Version: version, SHA256: map[string]string{}, CLI: old.CLI}
	if old.Version == version {
		maps.Copy(pin.SHA256, old.SHA256)
	}
	pin.SHA256[platform] = sum
	return pin, err
}

// Unchanged checks a pinned program's checksum again, since it may be started days after
// it was found. pinned is "" for a program with no pin, and label is its path for the user.
func Unchanged(path, label, pinned string) error {
	if pinned == "" {
		return nil
	}
	sum, err := Checksum(path)
	if err == nil && sum != pinned {
		err = fmt.Errorf("%s has changed since the run began, and is no longer the build that the project pins; restore it, or pin it again", label)
	}
	return err
}
