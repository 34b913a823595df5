package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/urfave/cli/v2"
)

const whereTheManualIs = "The manual is in share/doc/hmz, beside the share/man that holds this page.\n"

// manPages returns hmz(1) and a page for each command directly under it, by name.
func manPages(root *cli.Command) map[string][]byte {
	pages := map[string][]byte{}
	var commands strings.Builder
	for _, command := range root.VisibleCommands() {
		name := root.Name + "-" + command.Name
		fmt.Fprintf(&commands, "**%s**(1)\n: %s\n\n", name, escape(command.Usage))
		pages[name] = roff(opening(command, name) + subcommands(command, root.Name+" "+command.Name) + "# SEE ALSO\n\n**hmz**(1)\n")
	}
	pages[root.Name] = roff(opening(root, root.Name) + "# COMMANDS\n\n" + commands.String() + "# SEE ALSO\n\n" + whereTheManualIs)
	return pages
}

func opening(command *cli.Command, name string) string {
	page := fmt.Sprintf("%% %s 1 \"\" hmz \"User Commands\"\n\n# NAME\n\n%s - %s\n\n# SYNOPSIS\n\n%s\n",
		strings.ToUpper(name), name, escape(command.Usage), code(command.UsageText))
	if command.Description != "" {
		page += "# DESCRIPTION\n\n" + description(command.Description) + "\n"
	}
	if options := options(command); options != "" {
		page += "# OPTIONS\n\n" + options
	}
	return page
}

func subcommands(group *cli.Command, groupName string) string {
	var page strings.Builder
	walk(group, groupName, func(command *cli.Command, name string) {
		if command != group {
			fmt.Fprintf(&page, "### %s\n\n%s.\n\n%s\n%s\n%s", name, sentence(command.Usage), code(command.UsageText), description(command.Description), options(command))
		} else if len(group.VisibleCommands()) > 0 {
			page.WriteString("# COMMANDS\n\n")
		}
	})
	return page.String()
}

func options(command *cli.Command) string {
	var list strings.Builder
	for _, flag := range command.VisibleFlags() {
		spelling, meaning := describe(flag)
		fmt.Fprintf(&list, "**%s**\n: %s\n\n", escape(spelling), escape(meaning))
	}
	return list.String()
}

// roff converts a page. A bare "-" may be set as a hyphen, which neither a
// search for an option nor a shell takes for one.
func roff(markdown string) []byte {
	return regexp.MustCompile(`\\?-`).ReplaceAllLiteral(md2man.Render([]byte(markdown)), []byte(`\-`))
}
