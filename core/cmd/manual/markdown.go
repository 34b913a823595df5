package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	commands "hmz.local/core/internal/ui/cli"
)

func init() {
	sections["commands"] = func() string { return reference(commands.Tree()) }
}

// reference returns every command that help shows, in Markdown.
func reference(root *cli.Command) string {
	var page strings.Builder
	page.WriteString("| Command | Does |\n|---|---|\n")
	for _, command := range root.VisibleCommands() {
		fmt.Fprintf(&page, "| [`hmz %s`](#hmz-%[1]s) | %s |\n", command.Name, sentence(command.Usage))
	}
	walk(root, root.Name, func(command *cli.Command, name string) {
		fmt.Fprintf(&page, "\n%s %s\n\n%s.\n\n%s", strings.Repeat("#", max(2, len(strings.Fields(name)))), name, sentence(command.Usage), code(command.UsageText))
		text := command.Description
		for _, common := range commonText {
			text = common.ReplaceAllString(text, "")
		}
		if text = strings.TrimLeft(text, "\n"); text != "" {
			page.WriteString("\n" + description(text))
		}
		flags := slices.DeleteFunc(command.VisibleFlags(), func(flag cli.Flag) bool { return strings.HasSuffix(flag.String(), "\tprint JSON") })
		flags, note := lessThoseOf(root.Command("exec"), command, flags)
		page.WriteString(note)
		for i, flag := range flags {
			if i == 0 {
				page.WriteString("\n| Option | Meaning |\n|---|---|\n")
			}
			spelling, meaning := describe(flag)
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(spelling, "|", `\|`), escape(meaning))
		}
	})
	return page.String()
}

// commonText matches what many commands' help says, and the page's opening says once.
var commonText = []*regexp.Regexp{
	regexp.MustCompile(`EPIC is a run's name, [^.]*\. The default [^.]*\. ?`),
	regexp.MustCompile(`EPIC is a run's name, [^.]*\. `),
	regexp.MustCompile(`For example:\n\n`),
}

// lessThoseOf drops the flags that a command takes from exec, if it takes most of them, and returns a sentence that says so.
func lessThoseOf(exec, command *cli.Command, flags []cli.Flag) (own []cli.Flag, note string) {
	own = slices.Clone(flags)
	var lacks []string
	for _, shared := range exec.Flags {
		if at := slices.IndexFunc(own, func(flag cli.Flag) bool { return flag.String() == shared.String() }); at >= 0 {
			own = slices.Delete(own, at, at+1)
		} else {
			lacks = append(lacks, "`--"+shared.Names()[0]+"`")
		}
	}
	if command == exec || len(lacks) > len(exec.Flags)/2 {
		return flags, ""
	}
	note = "\nIt takes the options of [`hmz exec`](#hmz-exec)"
	if len(lacks) > 0 {
		note += ", except " + strings.Join(lacks, ", ")
	}
	return own, note + ".\n"
}

// walk visits a command, and then those below it that help shows.
func walk(command *cli.Command, name string, visit func(command *cli.Command, name string)) {
	visit(command, name)
	for _, sub := range command.VisibleCommands() {
		walk(sub, name+" "+sub.Name, visit)
	}
}

// describe splits a flag's line of help.
func describe(flag cli.Flag) (spelling, meaning string) {
	spelling, meaning, _ = strings.Cut(flag.String(), "\t")
	return spelling, meaning
}

// description converts help's text. A paragraph with indents or columns keeps them.
func description(text string) string {
	var paragraphs []string
	for paragraph := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n\n") {
		if strings.Contains(paragraph, "  ") {
			paragraphs = append(paragraphs, code(regexp.MustCompile(`(?m)^  `).ReplaceAllString(paragraph, "")))
		} else {
			paragraphs = append(paragraphs, escape(paragraph)+"\n")
		}
	}
	return strings.Join(paragraphs, "\n")
}

func code(text string) string { return "```\n" + text + "\n```\n" }

func sentence(text string) string {
	return escape(regexp.MustCompile(`^.`).ReplaceAllStringFunc(text, strings.ToUpper))
}

var markup = regexp.MustCompile(`[\\*_<>\[\]|~]`)

func escape(text string) string { return markup.ReplaceAllString(text, `\$0`) }
