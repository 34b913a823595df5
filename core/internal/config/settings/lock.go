package settings

import (
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/sdk/plugin"
)

const (
	lockLimit   = 1 << 20
	lockVersion = "1"
	lockHeading = "Written by `hmz plugin pin`. Commit it."
)

// A Lock is a project's .hmz/plugins.lock. The zero Lock pins nothing.
type Lock struct {
	Path string         // where the file is, or would be
	Pins map[string]Pin // by adapter

	Runners map[string]Pin
}

// A Pin is the one build of an adapter or a runner that a project runs on.
type Pin struct {
	Version string            `yaml:"version"`
	SHA256  map[string]string `yaml:"sha256"` // by platform, such as linux-amd64
	CLI     version.Range     `yaml:"cli"`
}

// LoadLock reads the workspace's lock file, which may be missing.
func LoadLock(workspace string) (Lock, error) {
	lock := Lock{Path: filepath.Join(paths.Project(workspace), "plugins.lock"), Pins: map[string]Pin{}, Runners: map[string]Pin{}}
	d, err := readDocument(lock.Path, lockLimit)
	if err != nil {
		return Lock{}, err
	}
	err = d.each(d.root, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "version":
			if value.Value != lockVersion {
				return d.errorf(value, "this hmz reads version %s of the lock file, not %.20q; update hmz", lockVersion, value.Value)
			}
			return nil
		case "adapters":
			lock.Pins, err = decodeMap(d, value, d.pin)
			return err
		case "runners":
			lock.Runners, err = decodeMap(d, value, d.pin)
			return err
		}
		return d.misspelt(key, "version", "adapters", "runners")
	})
	if err != nil {
		return Lock{}, d.blameStray(err)
	}
	return lock, nil
}

func (d *document) pin(name, body *yaml.Node) (Pin, error) {
	if !plugin.ValidName(name.Value) {
		return Pin{}, d.errorf(name, "%.80q cannot name an adapter or a runner; write it in lower case, as `hmz plugin list` does", name.Value)
	}
	pin := Pin{SHA256: map[string]string{}}
	err := d.eachField(body, fieldsOf(&pin), func(f field, value *yaml.Node) error {
		if f.key != "sha256" {
			return d.decodeField(name.Value, f, value)
		}
		return d.each(value, func(platform, sum *yaml.Node) error {
			if raw, err := hex.DecodeString(sum.Value); err != nil || len(raw) != 32 {
				return d.errorf(sum, "a SHA-256 is 64 hexadecimal digits; restore the line, or remove %s and pin it again", name.Value)
			}
			pin.SHA256[strings.ToLower(platform.Value)] = strings.ToLower(sum.Value)
			return nil
		})
	})
	if err == nil && (pin.Version == "" || len(pin.SHA256) == 0) {
		err = d.errorf(name, "%s needs a version and a sha256; restore them, or remove it and pin it again", name.Value)
	}
	return pin, err
}

// Names returns the pinned adapters, sorted.
func (l Lock) Names() []string { return slices.Sorted(maps.Keys(l.Pins)) }

// Save replaces the file.
func (l Lock) Save() error {
	sections := map[string]any{"adapters": l.Pins}
	if len(l.Runners) > 0 {
		sections["runners"] = l.Runners
	}
	text, err := appendYAML(fmt.Appendf(nil, "# %s\nversion: %s\n", lockHeading, lockVersion), sections)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(l.Path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(l.Path, text, 0o644)
}
