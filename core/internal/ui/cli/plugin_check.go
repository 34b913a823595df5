package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/host/client"
)

func (a *app) pluginTestCommand() *cli.Command {
	return &cli.Command{
		Name: "test", Usage: "check an adapter on its installed CLI, against a scripted model",
		UsageText: "hmz plugin test NAME [--var NAME=value]... [--json]",
		Description: `Run it after an upgrade of the CLI. The CLI gets a fresh home and none of your
variables, so it has no sign-in to spend. Point a preset or an added CLI at the
scripted model with --var, where {url} and {token} stand for its address and key.`,
		Flags: []cli.Flag{
			repeated("var", "", "give the CLI a variable, as `NAME=value`"),
			jsonFlag(),
		},
		Action: a.action(1, 1, interruptible(a.pluginTest)),
	}
}

// A checkReport is what `hmz plugin test --json` prints.
type checkReport struct {
	Name       string               `json:"name"`
	Version    string               `json:"version"`
	CLIVersion string               `json:"cli_version"`
	Passed     bool                 `json:"passed"`
	Checks     []conformance.Result `json:"checks"`
}

func (a *app) pluginTest(c *cli.Context) error {
	for i, variable := range c.StringSlice("var") {
		if name, _, ok := strings.Cut(variable, "="); !ok || !spec.IsKey(name) {
			return misused("--var number %d is not NAME=value", i+1) // it may hold a key, so it is not quoted
		}
	}
	listing, err := a.findAdapter(c, c.Args().First())
	if err == nil {
		err = listing.Usable()
	}
	if err == nil && listing.CLI.Path == "" {
		err = fmt.Errorf("%s has no CLI of its own; name one that is added under `clis` in the settings", listing.Name)
	}
	if err == nil && listing.TextCommand() != nil {
		err = fmt.Errorf("%s only prints an answer, so the suite has nothing to check; try it with `hmz exec -f chat -a %[1]s hello`", listing.Name)
	}
	if err != nil {
		return refused(err)
	}

	a.tell("Testing %s on %s.", listing.Path, strings.TrimSpace(listing.CLI.Path+" "+listing.CLI.Version))
	subject := conformance.Subject{
		Adapter: listing.Path, Program: listing.CLI.Path, Name: listing.Name, Preset: listing.Preset,
		Env: c.StringSlice("var"), Start: startSupervised,
	}
	if listing.CLI.Added != nil {
		subject.Args = listing.CLI.Args
	}
	results, err := conformance.Run(c.Context, subject)
	if err := cmp.Or(context.Cause(c.Context), err); err != nil {
		return refused(err)
	}
	return a.printChecks(c, checkReport{Name: listing.Name, Version: listing.Manifest.Version, CLIVersion: listing.CLI.Version, Checks: results})
}

func (a *app) printChecks(c *cli.Context, report checkReport) (err error) {
	var failed []string
	rows := table{{"CHECK", "OUTCOME", "NOTE"}}
	for _, result := range report.Checks {
		rows.add(result.Check, string(result.Outcome), result.Detail)
		if result.Outcome == conformance.Failed {
			failed = append(failed, result.Check)
		}
	}
	report.Passed = failed == nil
	if !report.Passed {
		err = fmt.Errorf("%s failed these checks: %s", report.Name, strings.Join(failed, ", "))
	}
	if printErr := a.printList(c, report, rows); printErr != nil {
		return printErr
	}
	return err
}

// startSupervised starts a CLI as a run would, so that nothing outlives hmz.
func startSupervised(argv []string, dir string, env []string) (_ client.Process, err error) {
	p := &supervised{stderr: machine.Excerpt{Tail: 4 << 10}}
	p.Process, err = machine.Local{}.Start(context.Background(), machine.Command{Argv: argv, Dir: dir, Env: env, Stderr: &p.stderr})
	return p, err
}

type supervised struct {
	machine.Process
	stderr machine.Excerpt
}

func (p *supervised) Exit() plugin.Exit {
	return plugin.Exit{Status: p.Status(), Stderr: p.stderr.String()}
}
