package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/sdk/plugin"
)

func (a *app) accountAddCommand() *cli.Command {
	return &cli.Command{
		Name: "add", Usage: "make an account, from a sign-in, a key, a recipe or a folder",
		UsageText: "hmz account add CLI@NAME [--way WAY | --recipe RECIPE] [OPTIONS] [< KEY]",
		Description: `A key is read from stdin or a hidden prompt, never from an argument.
"hmz plugin show CLI" lists the ways, and "hmz account recipes" the recipes.

  hmz account add CLI@work                        # the CLI's own sign-in, in a new home
  hmz account add CLI@paid < key.txt              # a key
  hmz account add CLI --recipe RECIPE < key.txt   # another vendor, as CLI@RECIPE
  hmz account add CLI@old --home ~/.CLI-work      # a folder that is signed in already`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "way", Usage: "sign in by `WAY`; env reads NAME=VALUE lines"},
			&cli.StringFlag{Name: "recipe", Usage: "point the CLI at the server of `RECIPE`"},
		}, accountFlags(), []cli.Flag{toggle("replace", "remake an account that exists, and keep its home")}),
		Action: a.keyAction(2, a.accountAdd),
	}
}

func (a *app) accountAdd(c *cli.Context) error {
	s, err := a.subject(c)
	if err != nil {
		return err
	}
	if s.name = cmp.Or(s.name, c.String("recipe")); s.name == "" {
		return misused("%w", errNoAccountNamed)
	}
	m, made := s.listing.Manifest, account.Account{CLI: s.listing.Name, Name: s.name}
	way, caveats, err := a.chooseWay(c, m, &made)
	if err != nil {
		return refused(err)
	}
	if err := account.CheckFree(made.CLI, made.Name, c.Bool("replace")); err != nil {
		return refused(err)
	}
	if err := applyFlags(c, m, &made); err != nil {
		return refused(err)
	}
	if err := made.Validate(m); err != nil {
		return refused(err)
	}
	adopted := made.Home != "" && !c.IsSet("way") && len(way.Login) > 0
	var piped string
	if !adopted {
		if piped, err = a.answer(m, way, &made); err != nil {
			return refused(err)
		}
	}
	if err := s.vet(made); err != nil {
		return err
	}
	if err := account.Add(made, c.Bool("replace")); err != nil {
		return err
	}
	_, launch, err := s.open()
	if err == nil && made.Private {
		err = launch.Unshare(m, s.listing.Home("."))
	}
	if err == nil && len(way.Login) > 0 && !adopted {
		err = a.signIn(c, s, launch, way, piped)
	}
	if err != nil {
		return err
	}
	a.tell("Added %s (%s). Use it as -a %[1]s.", made, launchSummary(launch))
	for _, caveat := range caveats {
		a.tell("note: %s", caveat)
	}
	a.learnModels(c, s, made, launch)
	return nil
}

// chooseWay starts the account from its recipe or its way.
func (a *app) chooseWay(c *cli.Context, m plugin.Manifest, made *account.Account) (way plugin.Way, caveats []string, err error) {
	switch {
	case c.IsSet("recipe") && c.IsSet("way"):
		return way, nil, misused("give --way or --recipe, not both")
	case c.IsSet("recipe"):
		way, recipe, err := made.UseRecipe(m, c.String("recipe"))
		if caveats = recipe.Caveats; !recipe.Verified {
			caveats = append(caveats, "the recipe was never run against the vendor's server; it follows "+recipe.Source)
		}
		return way, caveats, err
	case c.IsSet("way"):
		way, err = account.FindWay(m, c.String("way"))
	default:
		way = a.usualWay(c, m)
	}
	made.UseWay(way)
	return way, nil, err
}

// usualWay picks a way to sign in when the user named none. It is the first that fits
// what they gave: a URL, a folder that is signed in, or a key in a pipe.
func (a *app) usualWay(c *cli.Context, m plugin.Manifest) plugin.Way {
	ways := account.Ways(m)
	for _, way := range ways {
		asksURL := slices.ContainsFunc(way.Asks, func(ask plugin.Ask) bool { return ask.Variable == m.Endpoint })
		asksKey := slices.ContainsFunc(way.Asks, func(ask plugin.Ask) bool {
			return slices.ContainsFunc(m.Keys, func(key plugin.Key) bool { return key.Variable == ask.Variable })
		})
		fits := asksKey && !isTerminal(a.In)
		if c.IsSet("url") {
			fits = asksURL
		} else if c.IsSet("home") {
			fits = len(way.Login) > 0
		}
		if fits {
			return way
		}
	}
	return ways[0]
}

// vet refuses an account that no run could use.
func (s subject) vet(candidate account.Account) error {
	err := candidate.Validate(s.listing.Manifest)
	if err == nil {
		_, err = candidate.Plan(s.listing, s.user, os.Environ())
	}
	return refused(err)
}

func (a *app) signIn(c *cli.Context, s subject, launch account.Launch, way plugin.Way, piped string) error {
	in := a.In
	if way.Stdin != "" {
		in = strings.NewReader(piped + "\n")
	}
	if err := launch.Login(c.Context, s.listing, way, in, a.Out, a.Err); err != nil {
		return fmt.Errorf("%w; try again with `hmz account login %s@%s`", err, s.listing.Name, s.name)
	}
	return nil
}

// learnModels fetches the account's list of models. The account works without it, so a failure is only a note.
func (a *app) learnModels(c *cli.Context, s subject, of account.Account, launch account.Launch) {
	if _, err := of.Catalog(c.Context, s.listing, launch, true); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		a.tell("note: its models are not known: %s", err)
	}
}
