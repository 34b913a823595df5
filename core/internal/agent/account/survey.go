package account

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/settings"
)

// A Report is an account as it stands, found without writing anything or calling a server.
type Report struct {
	Account Account
	Launch  Launch
	Route   string // "gateway", "direct", or "" if Err hides it
	Err     error
	// Resting is when the limit that it has met lifts, or the zero time.
	Resting time.Time
	Quota   quota.Reading
}

// Examine says how the account would start, and what it lacks.
func (a Account) Examine(listing adapter.Listing, user *settings.Settings, environ []string) Report {
	r := Report{Account: a}
	if r.Launch, r.Err = a.plan(listing, user, Surroundings{Known: environ, Inherited: environ}); r.Err != nil {
		r.Launch = Launch{}
		return r
	}
	inRun := r.Launch
	if !a.isBuiltIn(Local) {
		inRun, _ = r.Launch.KeepKeys(context.Background(), listing, Occasion{Workdir: "/"}) // a run tells of a fault
	}
	r.readLimits(a.Name, inRun.Mark())
	if a.isBuiltIn(Shell) && !r.hasLimits() { // a run that names no account uses the shell's key too
		r.readLimits(Local, inRun.Mark())
	}
	r.Route, r.Err = "direct", a.lacks(listing, user, r.Launch)
	if inRun.Upstream != nil || len(inRun.Relays) > 0 {
		r.Route = "gateway"
	}
	return r
}

func (r *Report) readLimits(name, key string) {
	payer, now := quota.Payer{CLI: r.Account.CLI, Account: name, Key: key}, time.Now()
	r.Quota = payer.Reading(now)
	if rests := payer.Rests(now); len(rests) > 0 {
		r.Resting = rests[0].Until
	}
	if full := (quota.Seat{Payer: payer}).Limit(now, 0); full != nil && full.ResetAt.After(r.Resting) {
		r.Resting = full.ResetAt
	}
}

func (r Report) hasLimits() bool { return len(r.Quota.Windows) > 0 || !r.Resting.IsZero() }

// SignIns examines each CLI's own sign-in whose quota or limit is known.
func SignIns(listings []adapter.Listing, user *settings.Settings, environ []string) (reports []Report) {
	for _, listing := range listings {
		if listing.Err != nil {
			continue
		}
		own := Account{CLI: listing.Name, Name: Local}
		if report := own.Examine(listing, user, environ); report.hasLimits() {
			reports = append(reports, report)
		}
	}
	return reports
}

// Survey examines every account, by CLI and name, and [Shell] where the shell has a key.
func Survey(listings []adapter.Listing, user *settings.Settings, environ []string) (reports []Report) {
	names, byName := Names(user), map[string]adapter.Listing{}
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
			if a.CLI, a.Name = cli, name; err == nil {
				err = fmt.Errorf("no working adapter is named %s; `hmz plugin list` names those that there are", cli)
			}
			reports = append(reports, Report{Account: a, Err: err})
		}
	}
	return reports
}
