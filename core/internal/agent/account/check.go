package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// lacks says what keeps a turn under the account from starting. It starts no
// agent and calls no server.
func (a Account) lacks(listing adapter.Listing, user *settings.Settings, l Launch) error {
	_, missing := l.program(listing)
	faults := []error{missing}
	if _, err := os.Stat(a.Home); a.Home != "" && err != nil {
		return fmt.Errorf("its adopted folder %s is gone; give another with `hmz account update %s --home DIR`", a.Home, a)
	}
	if l.Upstream != nil {
		return missing
	}
	way, _ := FindWay(listing.Manifest, a.Way) // one that the adapter has dropped asks nothing
	vars := settings.Environ(l.Vars)
	for _, ask := range way.Asks {
		if !ask.Optional && ask.Variable != way.Stdin && vars[ask.Variable] == "" && vars[ask.Formerly] == "" {
			faults = append(faults, fmt.Errorf("%s is not set; remake the account with `hmz account add %s --way %s --replace`", ask.Variable, a, way.Name))
		}
	}
	if name := a.absentKey(listing.Manifest, user, vars); name != "" {
		faults = append(faults, fmt.Errorf("accounts.%s.%s.env.%s in the settings comes to nothing; export the variable that it reads", a.CLI, a.Name, name))
	}
	// On macOS a sign-in may be in the keychain, where hmz does not look.
	if len(way.Login) > 0 && runtime.GOOS != "darwin" && !a.signedIn(listing, l) {
		faults = append(faults, fmt.Errorf("no sign-in was found in its home; run `hmz account login %s`", a))
	}
	return errors.Join(faults...)
}

// absentKey names a key that the settings ask for, if the account has none.
func (a Account) absentKey(m plugin.Manifest, user *settings.Settings, vars map[string]string) (absent string) {
	for _, key := range m.Keys {
		if vars[key.Variable] != "" {
			return ""
		}
		if user.Accounts[a.CLI][a.Name][key.Variable].Refers() {
			absent = key.Variable
		}
	}
	return absent
}

// signedIn looks for a credential that is more than the CLI's settings.
func (a Account) signedIn(listing adapter.Listing, l Launch) bool {
	m := listing.Manifest
	dir, _ := a.folder() // it was found once already
	return l.Home == "" || len(m.Credentials) == 0 || slices.ContainsFunc(m.Credentials, func(place string) bool {
		path := filepath.Join(dir, place)
		_, absent := os.Lstat(path) // it may wait there for lowerSignIn
		if rest, inHome := strings.CutPrefix(place, "home/"); inHome && (absent != nil || a.Home != "" || l.byVariable) {
			path = filepath.Join(l.Home, rest)
		}
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			entries, _ := os.ReadDir(path)
			return len(entries) > 0
		}
		return err == nil && info.Size() > 0 && !slices.Contains(m.Config, place)
	})
}

// Try asks the account's server for its models, which costs nothing, and says
// what that showed.
func (l Launch) Try(ctx context.Context, listing adapter.Listing) (string, error) {
	if l.server == nil {
		return "its sign-in was not tried, since only the CLI can use it", nil
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	names, err := serverModels(ctx, listing.Manifest.Dialect, *l.server)
	switch {
	case errors.Is(err, errNoList):
		return l.server.URL + " answers but lists no models, so the key was not tried", nil
	case errors.Is(err, errRefused) && l.Name != "" && l.Name != Shell:
		return "", fmt.Errorf("%w; give another with `hmz account update %s@%s --key`", err, listing.Name, l.Name)
	case err != nil:
		return "", err
	}
	return fmt.Sprintf("%s lists %d models", l.server.URL, len(names)), nil
}

// Server returns the address that the account's key goes to, or "".
func (l Launch) Server() string {
	if l.server == nil {
		return ""
	}
	return l.server.URL
}

// Fingerprints returns those of the account's keys, by variable.
func (l Launch) Fingerprints() map[string]string {
	fingerprints := map[string]string{}
	maps.Copy(fingerprints, l.fingerprints)
	return fingerprints
}

// Mark changes whenever the account's keys do, or its server if it has none.
func (l Launch) Mark() string {
	return secret.Fingerprint(cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(l.Secrets))), "\n"), l.Server()))
}
