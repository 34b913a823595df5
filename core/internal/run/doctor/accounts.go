package doctor

import (
	"fmt"
	"os"
	"slices"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/quota"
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
