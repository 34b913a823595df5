package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/suggest"
)

// An unknown key is an error wherever hmz knows all the keys. It is ignored at the top
// of the settings, which other programs share, and where keys name flows, roles or
// CLIs. This file finds the ignored keys that look like typos, so that hmz can warn.

// A Key is a key's name and where it was written.
type Key struct {
	Name  string
	Where string // file:line
}

// NearMiss returns a warning if the key is not among known, but close to one of them.
func (k Key) NearMiss(known []string) (warning string, missed bool) {
	nearest := suggest.Nearest(k.Name, known)
	if nearest == "" || slices.Contains(known, k.Name) {
		return "", false
	}
	return fmt.Sprintf("%s: the key %.80q is ignored; did you mean %q?", k.Where, k.Name, nearest), true
}

// Keys returns the keys of the mapping that a chain of keys leads to.
func (s *Settings) Keys(chain ...string) []Key { return s.doc.keys(chain) }

// Keys returns the keys of the mapping that a chain of keys leads to.
func (d Defaults) Keys(chain ...string) []Key { return d.doc.keys(chain) }

func (d *document) keys(chain []string) (keys []Key) {
	if d == nil {
		return nil
	}
	node, _ := d.member(chain...) // a value that is not a mapping has no keys
	pairs, _ := d.entries(node)
	for _, pair := range pairs {
		keys = append(keys, Key{pair.key.Value, fmt.Sprintf("%s:%d", d.path, pair.key.Line)})
	}
	return keys
}

// NearMisses returns a warning for each ignored key that is close to one that hmz reads.
func (s *Settings) NearMisses() []string {
	warnings := s.doc.misnamed()
	check := func(known []string, chain ...string) {
		for _, key := range s.Keys(chain...) {
			value, _ := s.doc.member(append(slices.Clip(chain), key.Name)...)
			// A key that only holds a YAML anchor for use elsewhere is not a typo.
			if warning, missed := key.NearMiss(known); missed && !s.doc.isAliased(value) {
				warnings = append(warnings, warning)
			}
		}
	}
	check(append(slices.Clip(topKeys), workspacesKey))
	for _, workspace := range s.Keys(workspacesKey) {
		check([]string{"flow", "flows"}, workspacesKey, workspace.Name)
		for _, flow := range s.Keys(workspacesKey, workspace.Name, "flows") {
			check(choiceKeys, workspacesKey, workspace.Name, "flows", flow.Name)
		}
	}
	return warnings
}

func (d *document) isAliased(node *yaml.Node) bool {
	return node.Anchor != "" && strings.Contains(d.source, "*"+node.Anchor)
}

// Misnamed returns a warning for each file whose name is a near miss for defaults.yaml.
func (d Defaults) Misnamed() []string { return d.doc.misnamed() }

func (d *document) misnamed() (warnings []string) {
	if d == nil {
		return nil
	}
	stem := strings.TrimSuffix(d.path, ".yaml")
	singular := strings.TrimSuffix(stem, "s")
	for _, path := range []string{stem + ".yml", singular + ".yaml", singular + ".yml", d.path + ".txt"} {
		if _, err := os.Stat(path); err == nil {
			warnings = append(warnings, fmt.Sprintf("%s is ignored; did you mean %s?", path, filepath.Base(d.path)))
		}
	}
	return warnings
}
