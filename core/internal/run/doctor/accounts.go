package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
)

// accounts checks the accounts and fallbacks. A broken one is only a note, since runs under other accounts still work.
func accounts(listings []adapter.Listing, user *settings.Settings) (findings []Finding) {
	for _, r := range account.Reports(listings, user, os.Environ()) {
		f := Finding{"accounts", r.Account.String(), OK, r.Route}
		if r.Err != nil {
			f.State, f.Detail = Note, r.Err.Error()
		} else if !r.Resting.IsZero() {
			f.State, f.Detail = Note, "limited until "+quota.When(r.Resting)
		}
		findings = append(findings, f)
	}
	for _, rule := range user.Fallbacks {
		for i, place := range slices.Concat([]spec.Agent{rule.Place}, rule.To) {
			// A rule's own spec is matched by the adapter's name, never by an alias.
			served := slices.ContainsFunc(listings, func(l adapter.Listing) bool {
				return l.Name == place.CLI || i > 0 && slices.Contains(l.Manifest.Aliases, place.CLI)
			})
			_, err := account.Find(place.CLI, place.Account, user)
			if !served {
				err = fmt.Errorf("no adapter is named %s; `hmz plugin list` names those that there are", place.CLI)
			}
			if err != nil {
				findings = append(findings, Finding{"fallbacks", place.String(), Note, err.Error()})
			}
		}
	}
	return findings
}

// signIns says who pays for each installed CLI when no account is named, or that it is signed out.
// It says nothing where it cannot be sure.
func signIns(ctx context.Context, listings []adapter.Listing, user *settings.Settings, workspace string) (findings []Finding) {
	scopes, err := scope.New(scope.NewProcess(os.Environ()), user.Scopes, nil)
	if err != nil {
		return nil // a run says what is wrong with the variables
	}
	given, err := scopes.Agent("")
	if err != nil {
		return nil
	}
	known := scopes.Environment.Over(scopes.Known()).Environ()
	on := account.Conditions{Workdir: workspace, Around: account.Surroundings{Known: known, Inherited: known, Given: given.Environ()}}
	accounts := account.Names(user)
	for _, l := range listings {
		if l.Usable() != nil || l.CLI.Path == "" || l.Manifest.SignIn == "" {
			continue
		}
		f := Finding{Area: "sign-ins", Name: l.Name, State: OK}
		launch, err := account.Own(ctx, l, user, on)
		payer := launch.Payer(l)
		switch {
		case err != nil:
			f.State, f.Detail = Note, err.Error()
		case !payer.SignedOut && l.Manifest.NamesPayer:
			f.Detail = payer.Words
		case !payer.SignedOut && !isBare(l, launch, workspace):
			continue
		case len(accounts[l.Name]) > 0:
			f.Detail = fmt.Sprintf("it is signed out, so name one of its accounts, or run `%s`", l.Manifest.SignIn)
		default:
			f.State = Note
			f.Detail = fmt.Sprintf("it is signed out; run `%s`", l.Manifest.SignIn)
		}
		f.Detail = strings.Join(slices.Concat([]string{f.Detail}, launch.Notes), "\n")
		findings = append(findings, f)
	}
	return findings
}

// isBare reports whether a CLI has nothing at all that could lead it to a model of the user's:
// no sign-in, no settings and no variable. It trusts only a manifest that was tried.
func isBare(l adapter.Listing, launch account.Launch, workspace string) bool {
	m := l.Manifest
	if m.Unverified || m.Keychain || len(m.Credentials) == 0 || len(launch.Secrets) > 0 {
		return false
	}
	for name, value := range settings.Environ(launch.Vars) {
		// A CLI of many vendors knows more keys than its manifest names.
		if value != "" && (slices.Contains(m.Hushed, name) || strings.HasSuffix(name, "_API_KEY")) {
			return false
		}
	}
	places := l.Places()
	places.Config = slices.Concat(places.Config, []string{"work/.env", "user/.env", "home/.env"}) // some CLIs take keys from these
	return !places.AnyExists(workspace)
}
