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
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// A Report is the state of an account, found without writing anything or calling a server.
type Report struct {
	Account Account
	// OwnSignIn says that this is the CLI's own sign-in, which is reported only for its quota or limit.
	OwnSignIn bool
	Launch    Launch
	Route     string // "gateway", "direct", or "" if Err kept it from being worked out
	Err       error
	// Resting is when the limit that the account has met will lift, or the zero time.
	Resting time.Time
	Quota   quota.Reading
	// Refused is when its server turned its key down, or the zero time if the key has worked since.
	Refused time.Time
}

// Examine says how the account would start, and what it lacks.
func (a Account) Examine(listing adapter.Listing, user *settings.Settings, environ []string) Report {
	r := Report{Account: a}
	r.Launch, r.Err = a.plan(listing, user, Surroundings{Known: environ, Inherited: environ})
	if r.Err != nil {
		return r
	}
	inRun := r.Launch
	if !a.isBuiltIn(Local) {
		inRun, _ = r.Launch.KeepKeys(context.Background(), listing, Conditions{Workdir: "/"}) // an error is left for a run to report
	}
	r.readLimits(a.Name, inRun.KeyID())
	if a.isBuiltIn(Shell) && !r.hasLimits() { // a run that names no account uses the shell's key too
		r.readLimits(Local, inRun.KeyID())
	}
	for _, key := range []string{r.Launch.KeyID(), inRun.KeyID()} { // a test records the first, and a run the second
		r.Refused = cmp.Or(r.Refused, quota.Payer{CLI: a.CLI, Account: a.Name, Key: key}.Refused())
	}
	r.Err = a.lacks(listing, user, r.Launch)
	r.Route = "direct"
	if inRun.Upstream != nil || len(inRun.Relays) > 0 {
		r.Route = "gateway"
	}
	return r
}

func (r *Report) readLimits(name, key string) {
	payer := quota.Payer{CLI: r.Account.CLI, Account: name, Key: key}
	now := time.Now()
	r.Quota = payer.Reading(now)
	if rests := payer.Rests(now); len(rests) > 0 {
		r.Resting = rests[0].Until
	}
	if full := (quota.Consumer{Payer: payer}).Limit(now, 0); full != nil && full.ResetAt.After(r.Resting) {
		r.Resting = full.ResetAt
	}
}

func (r Report) hasLimits() bool { return len(r.Quota.Windows) > 0 || !r.Resting.IsZero() }

// Reports examines each CLI's own sign-in whose quota or limit is known, and then
// every other account.
func Reports(listings []adapter.Listing, user *settings.Settings, environ []string) []Report {
	return slices.Concat(ownSignIns(listings, user, environ), namedAccounts(listings, user, environ))
}

func ownSignIns(listings []adapter.Listing, user *settings.Settings, environ []string) (reports []Report) {
	for _, listing := range listings {
		if listing.Err != nil {
			continue
		}
		own := Account{CLI: listing.Name, Name: Local}
		if report := own.Examine(listing, user, environ); report.hasLimits() {
			report.OwnSignIn = true
			reports = append(reports, report)
		}
	}
	return reports
}

// namedAccounts examines every account, by CLI and name, and [Shell] for each CLI whose key the shell exports.
func namedAccounts(listings []adapter.Listing, user *settings.Settings, environ []string) (reports []Report) {
	names := Names(user)
	byName := map[string]adapter.Listing{}
	for _, listing := range listings {
		if listing.Err != nil {
			continue
		}
		byName[listing.Name] = listing
		server := serverOf(listing.Manifest, fromShell(listing.Manifest, settings.Environ(environ)))
		if server != nil && server.Key != "" && listing.Usable() == nil && !slices.Contains(names[listing.Name], Shell) {
			names[listing.Name] = append(names[listing.Name], Shell)
		}
	}
	for _, cli := range slices.Sorted(maps.Keys(names)) {
		for _, name := range names[cli] {
			a, err := Find(cli, name, user)
			listing, served := byName[cli]
			if err == nil && served {
				reports = append(reports, a.Examine(listing, user, environ))
				continue
			}
			a.CLI, a.Name = cli, name
			if err == nil {
				err = fmt.Errorf("no working adapter is named %s; `hmz plugin list` names those that there are", cli)
			}
			reports = append(reports, Report{Account: a, Err: err})
		}
	}
	return reports
}

// A View is an account as `hmz account list` gives it: names and
// fingerprints, never a variable's value.
type View struct {
	CLI             string            `json:"cli"`
	Name            string            `json:"name"`
	Way             string            `json:"way"`
	Recipe          string            `json:"recipe"`
	Route           string            `json:"route"` // "" if Error kept it from being worked out
	URL             string            `json:"url"`
	Variables       []string          `json:"variables"`
	Fingerprints    map[string]string `json:"fingerprints"`
	Home            string            `json:"home"`
	Adopted         bool              `json:"adopted"`
	Program         string            `json:"program"`
	Models          []string          `json:"models"`
	DisallowedTools []string          `json:"disallowed_tools"`
	RestingUntil    time.Time         `json:"resting_until,omitzero"`
	RefusedAt       time.Time         `json:"refused_at,omitzero"`
	Quota           quota.Reading     `json:"quota,omitzero"`
	Error           string            `json:"error"`
}

// View returns what may be shown of the report.
func (r Report) View() View {
	a := r.Account
	fault := ""
	if r.Err != nil {
		fault = r.Err.Error()
	}
	return View{
		CLI: a.CLI, Name: a.Name, Way: a.Way, Recipe: a.Recipe, Route: r.Route, URL: r.Launch.Server(),
		Variables: append([]string{}, slices.Sorted(maps.Keys(a.Env))...), Fingerprints: r.Launch.Fingerprints(),
		Home: cmp.Or(r.Launch.Home, a.Home), Adopted: a.Home != "", Program: a.Program,
		Models:          append([]string{}, slices.Concat(a.Models, a.AddedModels)...),
		DisallowedTools: append([]string{}, a.DisallowedTools...), RestingUntil: r.Resting, RefusedAt: r.Refused, Quota: r.Quota, Error: fault,
	}
}

// lacks returns what would keep a turn under the account from starting.
func (a Account) lacks(listing adapter.Listing, user *settings.Settings, l Launch) error {
	_, missing := l.program(listing)
	faults := []error{missing}
	if _, err := os.Stat(a.Home); a.Home != "" && err != nil {
		return fmt.Errorf("its adopted folder %s is gone; give another with `hmz account update %s --home DIR`", a.Home, a)
	}
	if l.Upstream != nil {
		return missing
	}
	way, _ := FindWay(listing.Manifest, a.Way) // a way that the adapter no longer has is empty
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

// absentKey returns the variable of a key that the settings refer to but that is empty.
// It returns "" if the account has any key.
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

// signedIn reports whether one of the CLI's credential files has content. A file that
// also holds the CLI's settings does not count, since it exists before any sign-in.
func (a Account) signedIn(listing adapter.Listing, l Launch) bool {
	m := listing.Manifest
	dir, _ := a.folder() // planning the launch has checked this
	return l.Home == "" || len(m.Credentials) == 0 || slices.ContainsFunc(m.Credentials, func(file string) bool {
		path := filepath.Join(dir, file)
		_, absent := os.Lstat(path) // migrateSignIn may not have moved it yet
		if rest, inHome := strings.CutPrefix(file, "home/"); inHome && (absent != nil || a.Home != "" || l.byVariable) {
			path = filepath.Join(l.Home, rest)
		}
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			entries, _ := os.ReadDir(path)
			return len(entries) > 0
		}
		return err == nil && info.Size() > 0 && !slices.Contains(m.Config, file)
	})
}
