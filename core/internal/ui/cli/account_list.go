package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/sdk/plugin"
)

func restNote(until time.Time) string {
	if until.IsZero() {
		return ""
	}
	return " (limited until " + quota.When(until) + ")"
}

func keysOf(fingerprints map[string]string) string {
	return strings.Join(slices.Sorted(maps.Values(fingerprints)), ",")
}

// launchSummary says in a few words what was stored.
func launchSummary(launch account.Launch) string {
	words := []string{"direct"}
	if launch.Upstream != nil {
		words = []string{"through the gateway to " + launch.Server()}
	}
	if keys := keysOf(launch.Fingerprints()); keys != "" {
		words = append(words, "key "+keys)
	}
	return strings.Join(words, ", ")
}

// listings returns the CLI that the argument names, or else all.
func (a *app) listings(c *cli.Context) ([]adapter.Listing, error) {
	finder, err := newFinder()
	if err != nil {
		return nil, err
	}
	if c.NArg() == 0 {
		return finder.List(c.Context), nil
	}
	listing, err := finder.Show(c.Context, c.Args().First())
	return []adapter.Listing{listing}, refused(err)
}

func (a *app) accountList(c *cli.Context) error {
	listings, err := a.listings(c)
	if err != nil {
		return err
	}
	user, err := settings.Load()
	if err != nil {
		return refused(err)
	}
	reports := account.Reports(listings, user, os.Environ())
	reports = slices.DeleteFunc(reports, func(r account.Report) bool {
		return c.NArg() > 0 && r.Account.CLI != listings[0].Name
	})
	views := each(reports, account.Report.View)
	if len(views) == 0 && !c.Bool("json") {
		a.tell("No accounts, so each CLI uses its own sign-in and goes direct. Make one with `hmz account add CLI@NAME`.")
		return nil
	}
	rows := table{{"ACCOUNT", "WAY", "ROUTE", "KEY", "NOTE"}}
	for _, v := range views {
		note := v.URL
		if v.Adopted {
			note = strings.TrimSpace(note + " in " + v.Home)
		}
		note = progress.Dotted(note, progress.Headroom(v.Quota, time.Now()))
		rows.add(v.CLI+"@"+v.Name, cmp.Or(v.Recipe, v.Way, "-"), cmp.Or(v.Route, "-"), cmp.Or(keysOf(v.Fingerprints), "-"), cmp.Or(v.Error, note+restNote(v.RestingUntil)))
	}
	return a.printList(c, views, rows)
}

func (a *app) accountTest(c *cli.Context) error {
	s, err := a.subject(c)
	if err != nil {
		return err
	}
	found, err := account.Find(s.listing.Name, s.name, s.user)
	if err != nil {
		return refused(err)
	}
	report, detail := found.Examine(s.listing, s.user, os.Environ()), ""
	if report.Err == nil {
		detail, report.Err = report.Launch.Try(c.Context, s.listing)
		detail += restNote(report.Resting)
	}
	if c.Bool("json") {
		err = a.printJSON(map[string]any{
			"cli": found.CLI, "name": found.Name, "ok": report.Err == nil, "route": report.Route, "detail": cmp.Or(errorText(report.Err), detail),
		})
	} else if report.Err == nil {
		err = a.print(fmt.Sprintf("ok  %s  %s; %s\n", found, report.Route, detail))
	}
	return cmp.Or(report.Err, err)
}

func (a *app) accountModels(c *cli.Context) error {
	s, err := a.subject(c)
	if err != nil {
		return err
	}
	found, launch, err := s.open()
	if err != nil {
		return err
	}
	catalog, err := found.Catalog(c.Context, s.listing, launch, c.Bool("refresh"))
	if err != nil && len(catalog.Models) == 0 {
		return err
	} else if err != nil {
		a.tell("note: these are the models that were known before: %s", err)
	}
	var rows table
	for _, model := range catalog.Models {
		rows.add(model.Name)
	}
	return a.printList(c, catalog.Models, rows)
}

func (a *app) accountRecipes(c *cli.Context) error {
	listings, err := a.listings(c)
	if err != nil {
		return err
	}
	type view struct {
		CLI string `json:"cli"`
		plugin.Recipe
	}
	views, rows := []view{}, table{{"CLI", "RECIPE", "NEEDS", "VERIFIED", "URL", "SOURCE"}}
	for _, listing := range listings {
		for _, r := range listing.Manifest.Recipes {
			needs := namesOfTrue(map[string]bool{"key": !r.Keyless, "models": len(r.Models) == 0, "url": r.URL == ""})
			views = append(views, view{listing.Name, r})
			rows.add(listing.Name, r.Name, cmp.Or(needs, "-"), yesNo(r.Verified), cmp.Or(r.URL, "-"), r.Source)
		}
	}
	return a.printList(c, views, rows)
}
