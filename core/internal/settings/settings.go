// Package settings reads and writes the user's settings.yaml, and a project's
// defaults.yaml and plugins.lock. Every fault in them is reported with its file
// and line.
package settings

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/atomicfile"
	"hmz.local/core/internal/grant"
	"hmz.local/core/internal/paths"
	"hmz.local/core/internal/price"
	"hmz.local/sdk/plugin/failure"
)

const (
	fileName    = "settings.yaml"
	sizeLimit   = 4 << 20
	lockTimeout = 30 * time.Second
	lockRetry   = 5 * time.Millisecond
)

var topKeys = []string{"details", "diffs", "notify", "clis", "accounts", "prices", "fence", "fallbacks", "env", "agent", "roles", "verifier", "runtimes", "enable_sentry", "sentry_dsn"}

// Settings is settings.yaml as it was when loaded.
type Settings struct {
	// Details shows tool calls and reasoning.
	Details bool
	// Diffs records what each turn changes in a git repository.
	Diffs bool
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
	s := &Settings{doc: doc, keys: keys}
	if err := s.Decode("details", &s.Details); err != nil {
		return nil, err
	}
	s.Diffs = true
	if err := s.Decode("diffs", &s.Diffs); err != nil {
		return nil, err
	}
	if err := s.Decode("notify", &s.Notify); err != nil {
		return nil, err
	}
	if s.CLIs, err = doc.addedCLIs(s.value("clis")); err != nil {
		return nil, doc.blameStray(err)
	}
	if s.Accounts, err = doc.accounts(s.value("accounts")); err != nil {
		return nil, doc.blameStray(err)
	}
	if s.Prices, err = doc.prices(s.value("prices")); err != nil {
		return nil, doc.blameStray(err)
	}
	if s.Fence, err = doc.fence(s.value("fence")); err != nil {
		return nil, doc.blameStray(err)
	}
	if s.Fallbacks, err = doc.fallbacks(s.value("fallbacks")); err != nil {
		return nil, doc.blameStray(err)
	}
	if s.Runtimes, err = doc.runtimes(s.value("runtimes")); err != nil {
		return nil, doc.blameStray(err)
	}
	if s.Scopes, err = s.scopes(); err != nil {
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

// Decode decodes one top-level key as [yaml.Unmarshal] would, and leaves into
// alone if the key is absent. The error names the line of each fault.
func (s *Settings) Decode(key string, into any) error {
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

// Update reads the settings afresh under the writers' lock, lets change edit
// the top-level mapping, and replaces the file. Comments, order and the keys
// that change leaves alone survive. On any error the file stays as it was.
func Update(change func(root *yaml.Node) error) error {
	home, err := paths.Home()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(home, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(home, "."+fileName+".lock"), flock.SetPermissions(0o600))
	defer lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	// A writer that hangs must not shut the others out for good, so after the
	// timeout the write goes ahead without the lock. It is still atomic.
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("cannot lock %s: %w", fileName, err)
	}
	return rewrite(filepath.Join(home, fileName), change)
}

func rewrite(path string, change func(root *yaml.Node) error) error {
	doc, err := readDocument(path, sizeLimit)
	if err != nil {
		return err
	}
	if len(doc.root.Content) == 0 {
		doc.root.Style = 0 // or a file that once held {} would grow on one line
	}
	if err := change(doc.root); err != nil {
		return err
	}
	text, err := doc.encode()
	if err == nil {
		err = checkLoads(path, text)
	}
	if err != nil {
		return fmt.Errorf("the settings were not changed, since the result could not be read: %w", err)
	}
	return atomicfile.Write(path, text, 0o600)
}

func checkLoads(path string, text []byte) error {
	if len(text) > sizeLimit {
		return failure.New(failure.Limit, "%s would be over the limit of %d MiB", path, sizeLimit>>20)
	}
	doc, err := parseDocument(path, text, sizeLimit)
	if err == nil {
		_, err = newSettings(doc)
	}
	return err
}
