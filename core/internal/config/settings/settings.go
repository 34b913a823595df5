// Package settings reads and writes the user's settings.yaml, and a project's
// defaults.yaml and plugins.lock. Every fault in them is reported with its file
// and line.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/price"
)

const (
	fileName  = "settings.yaml"
	sizeLimit = 4 << 20
)

var topKeys = []string{"checkpoints", "details", "diffs", "notify", "clis", "accounts", "prices", "fence", "fallbacks", "env", "agent", "roles", "verifier", "runtimes", "enable_sentry", "sentry_dsn"}

// Settings is settings.yaml as it was when loaded.
type Settings struct {
	// Details shows tool calls and reasoning.
	Details bool
	// Diffs records what each turn changes in a git repository.
	Diffs bool
	// Checkpoints keeps the workspace as each run starts and ends.
	Checkpoints bool
	// Notify is a command to run when a run ends, asks or meets a limit.
	Notify string
	// CLIs are the agents that the user added, by name.
	CLIs map[string]AddedCLI
	// Fallbacks say what follows a failed turn.
	Fallbacks []Fallback
	// Accounts holds the variables that the settings give to accounts.
	Accounts Accounts
	// Fence holds the paths and hosts that every fence opens, and no levels.
	Fence grant.Grant
	// Prices are the user's own, by model.
	Prices map[string]price.Rates
	// Scopes are the variables of environments, agents and checks.
	Scopes Scopes
	// Runtimes are the saved machines, in the file's order.
	Runtimes []Runtime

	doc  *document
	keys []entry
}

// Load reads the settings. It takes no lock, and a missing file is empty.
func Load() (*Settings, error) {
	home, err := paths.Home()
	if err != nil {
		return nil, err
	}
	doc, err := readDocument(filepath.Join(home, fileName), sizeLimit)
	if err != nil {
		return nil, err
	}
	return newSettings(doc)
}

func newSettings(doc *document) (*Settings, error) {
	keys, err := doc.entries(doc.root)
	if err != nil {
		return nil, err
	}
	for _, pair := range keys {
		if lower := strings.ToLower(pair.key.Value); lower != pair.key.Value && slices.Contains(topKeys, lower) {
			return nil, doc.errorf(pair.key, "write %s in lower case", pair.key.Value)
		}
	}
	s := &Settings{Diffs: true, Checkpoints: true, doc: doc, keys: keys}
	if err := cmp.Or(s.decode("details", &s.Details), s.decode("diffs", &s.Diffs), s.decode("checkpoints", &s.Checkpoints), s.decode("notify", &s.Notify)); err != nil {
		return nil, err
	}
	var faults [7]error
	s.CLIs, faults[0] = doc.addedCLIs(s.value("clis"))
	s.Accounts, faults[1] = doc.accounts(s.value("accounts"))
	s.Prices, faults[2] = doc.prices(s.value("prices"))
	s.Fence, faults[3] = doc.fence(s.value("fence"))
	s.Fallbacks, faults[4] = doc.fallbacks(s.value("fallbacks"))
	s.Runtimes, faults[5] = doc.runtimes(s.value("runtimes"))
	s.Scopes, faults[6] = s.scopes()
	if err := cmp.Or(faults[:]...); err != nil {
		return nil, doc.blameStray(err)
	}
	return s, nil
}

// value returns what a top-level key holds, or a null.
func (s *Settings) value(key string) *yaml.Node {
	for _, pair := range s.keys {
		if pair.key.Value == key {
			return pair.value
		}
	}
	return &yaml.Node{}
}

// decode reads one top-level key as [yaml.Unmarshal] would, and leaves into
// alone if the key is absent. The error names the line of each fault.
func (s *Settings) decode(key string, into any) error {
	for _, pair := range s.keys {
		if pair.key.Value != key {
			continue
		}
		err := pair.value.Decode(into)
		if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
			var faults []error
			for _, fault := range mismatch.Errors {
				line, message := cutLine(fault)
				faults = append(faults, fmt.Errorf("%s:%d: %s: %s; mend or remove the value", s.doc.path, line, key, message))
			}
			return errors.Join(faults...)
		}
		if err != nil {
			return s.doc.errorf(pair.value, "%s: %w", key, err)
		}
	}
	return nil
}
