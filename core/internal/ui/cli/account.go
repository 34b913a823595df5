package cli

import (
	"cmp"
	"errors"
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
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/sdk/plugin"
)

func (a *app) accountCommand() *cli.Command {
	return a.group("account", "manage the keys and sign-ins that agents run under, as -a CLI@NAME",
		&cli.Command{
			Name: "list", Usage: "list the accounts, and whether each goes through the gateway",
			UsageText: "hmz account list [CLI] [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(0, 1, a.accountList),
		},
		a.accountAddCommand(),
		&cli.Command{
			Name: "login", Usage: "run the CLI's own sign-in in an account's home",
			UsageText: "hmz account login CLI@NAME [--way WAY]",
			Flags:     []cli.Flag{&cli.StringFlag{Name: "way", Usage: "sign in by another `WAY` this time"}},
			Action:    a.keyAction(2, a.accountLogin),
		},
		&cli.Command{
			Name: "test", Usage: "check that an account is ready, without spending anything",
			UsageText: "hmz account test CLI[@NAME] [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.keyAction(2, a.accountTest),
		},
		&cli.Command{
			Name: "models", Usage: "list the models that an account can use",
			UsageText: "hmz account models CLI[@NAME] [--refresh] [--json]",
			Flags:     []cli.Flag{toggle("refresh", "ask again, however new the cache is"), jsonFlag()},
			Action:    a.keyAction(2, a.accountModels),
		},
		&cli.Command{
			Name: "recipes", Usage: "list the other vendors and local servers that a CLI can be pointed at",
			UsageText: "hmz account recipes [CLI] [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(0, 1, a.accountRecipes),
		},
		a.accountUpdateCommand(),
		&cli.Command{
			Name: "remove", Usage: "delete an account, with its key and its home, but not a folder given with --home",
			UsageText: "hmz account remove CLI@NAME",
			Action:    a.keyAction(2, a.accountRemove),
		})
}

// A subject is the account that a command is about.
type subject struct {
	listing adapter.Listing
	user    *settings.Settings
	name    string // "" if only the CLI was named
}

// accountArgs reads CLI@NAME, CLI NAME or CLI.
func accountArgs(c *cli.Context) (program, name string, err error) {
	program, name, joined := strings.Cut(c.Args().First(), "@")
	switch {
	case joined && c.NArg() > 1, secret.LooksLikeKey(program):
		return "", "", misused("write the account as CLI@NAME, and nothing more; %w", errKeyInArgs)
	case !joined && c.NArg() == 1:
		return program, "", nil
	}
	name = cmp.Or(name, c.Args().Get(1))
	return program, name, refused(account.CheckName(name))
}

var errNoAccountNamed = errors.New("name the account, as CLI@NAME")

func (a *app) subject(c *cli.Context) (s subject, err error) {
	program, name, err := accountArgs(c)
	if err != nil {
		return s, err
	}
	finder, err := newFinder()
	if err != nil {
		return s, err
	}
	if s.listing, err = finder.Show(c.Context, program); err != nil {
		return s, refused(err)
	}
	if s.listing.Err != nil || s.listing.Manifest.Generic && s.listing.CLI.Added == nil {
		return s, refused(s.listing.Usable())
	}
	if s.listing.CLI.Hides != "" {
		a.tell("note: %s", s.listing.CLI.Hides)
	}
	s.name = name
	s.user, err = settings.Load()
	return s, refused(err)
}

// open finds the account and makes its home ready.
func (s subject) open() (account.Account, account.Launch, error) {
	found, err := account.Find(s.listing.Name, s.name, s.user)
	if err != nil {
		return found, account.Launch{}, refused(err)
	}
	launch, err := account.Resolve(s.listing, s.name, s.user, os.Environ())
	return found, launch, refused(err)
}

func (a *app) accountLogin(c *cli.Context) error {
	s, err := a.subject(c)
	if err != nil {
		return err
	}
	if s.name == "" {
		return misused("%w; %s@%s is the CLI's own sign-in", errNoAccountNamed, s.listing.Name, account.Local)
	}
	found, launch, err := s.open()
	if err != nil {
		return err
	}
	m := s.listing.Manifest
	way, err := account.FindWay(m, cmp.Or(c.String("way"), found.Way, account.Ways(m)[0].Name))
	if err != nil {
		return refused(err)
	}
	if len(way.Login) == 0 || launch.Upstream != nil {
		return refused(fmt.Errorf("%s has no sign-in to run; replace a key with `hmz account update %[1]s --key`", found))
	}
	var piped string
	if way.Stdin != "" {
		if piped, err = a.readSecret(way.Stdin); err != nil {
			return refused(err)
		}
	}
	if err := a.signIn(c, s, launch, way, piped); err != nil {
		return err
	}
	a.learnModels(c, s, found, launch)
	return nil
}

// accountRemove works without the CLI's adapter, which the user may have uninstalled already.
func (a *app) accountRemove(c *cli.Context) error {
	program, name, err := accountArgs(c)
	if err != nil {
		return err
	}
	if name == "" {
		return misused("%w", errNoAccountNamed)
	}
	s, err := a.subject(c)
	if err == nil {
		program = s.listing.Name
	}
	_, inSettings := cmp.Or(s.user, &settings.Settings{}).Accounts[program][name]
	if s.user != nil && !inSettings {
		if err := s.user.CheckNoFallbackTo(append([]string{program}, s.listing.Manifest.Aliases...), name); err != nil {
			return refused(err)
		}
	}
	adopted, err := account.Remove(program, name)
	if inSettings {
		defer a.tell("The account stays until you take accounts.%s.%s out of the settings.", program, name)
	}
	if errors.Is(err, account.ErrUnknown) {
		return refused(fmt.Errorf("%w in its store; `hmz account list` names them", err))
	} else if err != nil {
		return err
	}
	a.tell("Removed %s@%s from the store.", program, name)
	if adopted != "" {
		a.tell("Its adopted folder %s stays.", adopted)
	}
	return nil
}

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
		if !v.RefusedAt.IsZero() {
			note = progress.Dotted(note, "its key was refused")
		}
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
