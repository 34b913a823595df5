package adapter

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"strings"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/sdk/plugin"
)

// platform is the key of this machine's checksums in a lock file.
const platform = runtime.GOOS + "-" + runtime.GOARCH

// A MisfitError says that nothing installed is what a project pins.
type MisfitError struct{ message string }

func (e *MisfitError) Error() string { return e.message }

func (f Finder) misfit(name, wanted string, found ...string) error {
	instead := cmp.Or(strings.Join(found, ", and "), "none is on PATH or beside hmz")
	return &MisfitError{fmt.Sprintf("%s pins %s, but %s; install that, or run `hmz plugin pin %s` to take what is here", f.Lock.Path, wanted, instead, name)}
}

// choose returns the first adapter of that name that the project allows, and
// its checksum if it is pinned. It executes none.
func (f Finder) choose(name string) (path, sum string, err error) {
	pin, pinned := f.Lock.Pins[name]
	wanted := pin.SHA256[platform]
	var others []string
	for path := range executables(searchDirs(), plugin.BinaryPrefix+name) {
		if !pinned {
			return path, "", nil
		}
		switch sum, err := checksum(path); {
		case err != nil:
			others = append(others, err.Error())
		case sum == wanted:
			return path, sum, nil
		default:
			others = append(others, fmt.Sprintf("%s has SHA-256 %.16s", path, sum))
		}
	}
	build := fmt.Sprintf("SHA-256 %.16s", wanted)
	switch {
	case !pinned:
		return "", "", nil
	case wanted == "":
		build = "no checksum for " + platform
	}
	return "", "", f.misfit(name, fmt.Sprintf("the adapter %s %s with %s", name, pin.Version, build), others...)
}

func checksum(path string) (string, error) {
	sum, err := cached("sha256", path, cacheAge, func() ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		return fmt.Appendf(nil, "%x", hash.Sum(nil)), err
	})
	return string(sum), err
}

// unchanged guards a later start, which may come days after the adapter was found.
func (l Listing) unchanged(program string) error {
	if l.SHA256 == "" {
		return nil
	}
	sum, err := checksum(program)
	if err == nil && sum != l.SHA256 {
		err = fmt.Errorf("%s has changed since the run began, and is no longer the build that the project pins; restore it, or pin it again", l.Path)
	}
	return err
}

// Pin returns old, brought up to the adapter and the CLI as they are. Other
// platforms' checksums stay while the version does, and so does a wider range
// that the CLI is in.
func (l Listing) Pin(old settings.Pin) (settings.Pin, error) {
	sum, err := checksum(l.Path)
	pin := settings.Pin{Version: l.Manifest.Version, SHA256: map[string]string{}, CLI: old.CLI}
	if old.Version == pin.Version {
		maps.Copy(pin.SHA256, old.SHA256)
	}
	pin.SHA256[platform] = sum
	if old.Version == "" || !old.CLI.Holds(l.CLI.Version) {
		pin.CLI, _ = version.ParseRange(l.CLI.Version) // a CLI that names no version is left free
	}
	return pin, err
}
