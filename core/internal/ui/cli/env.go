package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/run/plan"
)

func (a *app) envCommand() *cli.Command {
	return a.group("env", "see which variables reach which process", &cli.Command{
		Name: "show", Usage: "print the variables that a run's agents and commands would get, and from where; secrets are masked",
		UsageText: "hmz env show [--all] [--json] [the options of hmz exec]",
		Flags:     append(execFlags(), toggle("all", "also list what is inherited from the shell")),
		Action:    a.action(0, 1, a.envShow),
	})
}

func (a *app) envShow(c *cli.Context) error {
	request, err := runRequest(c)
	if err != nil {
		return refused(err)
	}
	reaches, err := plan.Reaches(c.Context, request)
	if err != nil {
		return refused(err)
	}
	if c.Bool("json") {
		return a.printJSON(reaches)
	}
	var text strings.Builder
	for _, reach := range reaches {
		text.WriteString(section(reachTitle(reach), reachBody(reach, c.Bool("all"))))
	}
	return a.print(strings.TrimPrefix(text.String(), "\n"))
}

func reachTitle(reach plan.Reach) string {
	who := map[string]string{
		"process": "hmz itself, and ${VAR}", "environment": "all that runs there", "verifier": "the flow's exec and verify",
		"agent": strings.TrimSuffix(cmp.Or(reach.Role, "any role")+" on "+reach.CLI, " on "),
	}
	return fmt.Sprintf("%s (%s)", reach.Scope, who[reach.Scope])
}

func reachBody(reach plan.Reach, all bool) string {
	var rows table
	listed := slices.DeleteFunc(slices.Clone(reach.Variables), func(v plan.Shown) bool { return v.Inherited && !all })
	for _, v := range listed {
		rows.add(v.Name+"="+v.Value, v.From)
	}
	body := rows.String()
	if !all {
		body += fmt.Sprintf("%d from the shell, which --all lists\n", len(reach.Variables)-len(listed))
	}
	if len(reach.Withheld) > 0 {
		body += "withheld: " + strings.Join(reach.Withheld, ", ") + "\n"
	}
	if reach.Gateway {
		body += "the gateway keeps the key, and gives the CLI a throwaway token\n"
	}
	return body
}
