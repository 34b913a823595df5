package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/machine/fence/apparmor"
	"hmz.local/core/internal/run/doctor"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/self/crash"
)

func (a *app) doctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "check the settings, the adapters, the accounts and the fence, and say how to fix them",
		UsageText: "hmz doctor [--json]\nhmz doctor --report\nhmz doctor --apparmor\nhmz doctor --why PATH|HOST -f FLOW [--role ROLE] [-a AGENTS]... [-e ENVS]... [-p PARAMS]... [--json]",
		Description: `It exits 1 if it finds a fault. With --why, it names the rule of the fence that allows
or blocks a path or a host, for each role and for the flow's commands ("workspace").

  hmz doctor
  hmz doctor --why ~/.ssh -f rlar -a CLI`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "why", Usage: "explain why the fence allows or blocks `TARGET`, a path or a host"},
			&cli.StringFlag{Name: "flow", Aliases: []string{"f"}, Usage: "the `FLOW` whose fence to explain"},
			&cli.StringFlag{Name: "role", Usage: "only this `ROLE`"},
			repeated("agents", "a", "`AGENTS`, as hmz exec takes them"),
			repeated("envs", "e", "`ENVS`, as hmz exec takes them"),
			repeated("params", "p", "`PARAMS`, as hmz exec takes them"),
			toggle("report", "say whether error reports are sent, and print one of each sort; sends nothing"),
			toggle("apparmor", "print the AppArmor profile that gives this hmz user namespaces, as Ubuntu 24.04 needs"),
			jsonFlag(),
		},
		Action: a.action(0, 0, inWorkspace(a.doctor)),
	}
}

func (a *app) printAppArmor() error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("cannot tell where hmz is installed: %w", err)
	}
	return a.print(apparmor.Profile(program))
}

func (a *app) doctor(c *cli.Context, workspace string) error {
	switch why := c.IsSet("why") || c.IsSet("flow") || c.IsSet("role"); {
	case why && c.Bool("report"):
		return misused("give --report or --why, not both")
	case c.Bool("apparmor") && (why || c.Bool("report") || c.Bool("json")):
		return misused("give --apparmor alone")
	case c.Bool("apparmor"):
		return a.printAppArmor()
	case why:
		return a.doctorWhy(c, workspace)
	case c.Bool("report"):
		a.tell("%s\n%s\n%s", crash.Current(), crash.Sent, crash.Withheld)
		return a.printJSON(crash.Preview())
	}
	findings, faults := doctor.Examine(c.Context, workspace), 0
	var rows table
	for _, f := range findings {
		rows.add(string(f.State), f.Area, f.Name, f.Detail)
		if f.State == doctor.Fault {
			faults++
		}
	}
	err := a.printList(c, findings, rows)
	if err == nil && faults > 0 {
		err = fmt.Errorf("%d of %d checks found a fault", faults, len(findings))
	}
	return err
}

func (a *app) doctorWhy(c *cli.Context, workspace string) error {
	if c.String("why") == "" || c.String("flow") == "" {
		return misused("give both --why, with a path or a host, and -f, with the flow whose fence is meant")
	}
	request := plan.Request{Workspace: workspace, Flow: c.String("flow"), Agents: c.StringSlice("agents"), Envs: c.StringSlice("envs"), Params: c.StringSlice("params")}
	verdicts, err := doctor.Why(c.Context, request, c.String("role"), c.String("why"))
	if err != nil {
		return refused(err)
	}
	if target := c.String("why"); len(verdicts) > 0 && strings.HasPrefix(verdicts[0].Target, target+":") {
		a.tell("%s is taken for a host; for a file, write ./%[1]s", target)
	}
	rows := table{{"ROLE", "ACCESS", "RULE", "WHY"}}
	for _, v := range verdicts {
		rows.add(v.Role, v.Access, cmp.Or(v.Rule, "-"), v.Why)
	}
	return a.printList(c, verdicts, rows)
}
