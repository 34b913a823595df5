package cli

import (
	"context"
	"embed"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/ui/progress"
)

// Each script runs `hmz completion words -- WORD...` with what has been typed
// after "hmz", up to the cursor. The answer is a candidate a line, with a tab
// and a description, or else [askForFiles].
//
// urfave/cli's own way appends a flag to the typed command and runs that, which
// after "--" would start a flow.
//
//go:embed shells
var shellScripts embed.FS

const askForFiles = ":files\n"

func (a *app) completionCommand() *cli.Command {
	return a.group("completion", "print a script that completes hmz's commands in a shell",
		a.shellCommand("bash", "~/.bashrc", `eval "$(hmz completion bash)"`),
		a.shellCommand("zsh", "~/.zshrc, after compinit", `eval "$(hmz completion zsh)"`),
		a.shellCommand("fish", "~/.config/fish/config.fish", "hmz completion fish | source"),
		&cli.Command{
			Name: "words", Hidden: true, Usage: "list what the last word may become, for the scripts",
			UsageText: "hmz completion words -- WORD...",
			Action:    a.action(1, math.MaxInt, a.completeWords),
		})
}

func (a *app) shellCommand(shell, startFile, line string) *cli.Command {
	return &cli.Command{
		Name: shell, Usage: "print the script for " + shell, UsageText: "hmz completion " + shell,
		Description: "If your install has not set it up, add this to " + startFile + ":\n\n  " + line,
		Action: a.action(0, 0, func(*cli.Context) error {
			script, err := shellScripts.ReadFile("shells/hmz." + shell)
			if err == nil {
				_, err = a.Out.Write(script)
			}
			return err
		}),
	}
}

func (a *app) completeWords(c *cli.Context) error {
	words := c.Args().Slice()
	before, current := words[:len(words)-1], words[len(words)-1]
	offered := complete(a.root(), before, current)
	if offered.files {
		return a.print(askForFiles)
	}
	var lines strings.Builder
	for _, candidate := range offered.candidates {
		// Offer only words that need no quotes: bash inserts them as they are, and any repository can choose its flows' names.
		if strings.HasPrefix(candidate.word, current) && shellWord(candidate.word) == candidate.word {
			lines.WriteString(candidate.word + "\t" + progress.Line(candidate.about, proseWidth) + "\n")
		}
	}
	return a.print(lines.String())
}

// offeredEpics is how many of the newest epics are worth a menu.
const offeredEpics = 50

// An offer is what may stand at the cursor.
type offer struct {
	candidates []candidate
	files      bool // let the shell complete file names
}

type candidate struct{ word, about string }

func (o *offer) add(word, about string) { o.candidates = append(o.candidates, candidate{word, about}) }

// complete reads a command line as far as the cursor, and runs none of it.
func complete(root *cli.Command, before []string, current string) offer {
	call := arrange(root, before)
	command, optionsEnded := call.command, slices.Contains(before, "--")
	flagOf := func(typed string) cli.Flag {
		flag, _ := (&sorter{command: command}).lookup(typed)
		return flag
	}
	if !optionsEnded && len(before) > 0 {
		if flag := flagOf(before[len(before)-1]); takesNextWord(flag) {
			return offerValues(command, placeholder(flag), current)
		}
	}
	if typed, value, joined := strings.Cut(current, "="); !optionsEnded && strings.HasPrefix(current, "-") {
		if !joined {
			return offerOptions(command)
		}
		values := offerValues(command, placeholder(flagOf(typed)), value)
		for i := range values.candidates {
			values.candidates[i].word = typed + "=" + values.candidates[i].word
		}
		return values
	}
	var offered offer
	switch {
	case call.args[len(call.args)-1] != "--" && !slices.Contains(before, "help"): // it has its operand
	case len(command.Subcommands) == 0:
		return offerValues(command, firstOperand(call), current)
	case call.misuse == nil && !optionsEnded:
		for _, sub := range command.VisibleCommands() {
			offered.add(sub.Name, sub.Usage)
		}
	}
	return offered
}

func takesNextWord(flag cli.Flag) bool {
	switch flag.(type) {
	case nil, *cli.BoolFlag, optionalFlag:
		return false
	}
	return true
}

func usageOf(flag cli.Flag) string {
	if documented, ok := flag.(cli.DocGenerationFlag); ok {
		return documented.GetUsage()
	}
	return ""
}

// placeholder returns what help calls the flag's value, such as FILE.
func placeholder(flag cli.Flag) string {
	_, rest, _ := strings.Cut(usageOf(flag), "`")
	name, _, _ := strings.Cut(rest, "`")
	return name
}

// firstOperand returns what the usage line calls it, such as EPIC.
func firstOperand(call invocation) string {
	synopsis, _, _ := strings.Cut(strings.TrimPrefix(call.command.UsageText, call.name), "\n")
	operands := strings.Fields(regexp.MustCompile(`\[-[^]]*\](\.\.\.)?`).ReplaceAllString(synopsis, ""))
	if len(operands) == 0 {
		return ""
	}
	return strings.Trim(operands[0], "[]")
}

func offerOptions(command *cli.Command) (offered offer) {
	for _, flag := range command.VisibleFlags() {
		offered.add("--"+flag.Names()[0], strings.ReplaceAll(usageOf(flag), "`", ""))
	}
	offered.add("--help", "show help")
	return offered
}

// offerValues lists the values for a placeholder such as FLOW. It ignores errors,
// which would garble the prompt; the command itself will report them.
func offerValues(command *cli.Command, placeholder, typed string) (offered offer) {
	workspace, err := paths.Workspace(".")
	if err != nil {
		return offered
	}
	switch placeholder {
	case "FILE", "DIR", "FOLDER":
		offered.files = true
	case "FLOW":
		// A flow that its runner has not read by then is offered by its name alone.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		flows, _ := flowverse.ListWithin(ctx, workspace)
		for _, flow := range flows {
			if strings.HasPrefix(flow.Name, typed) {
				offered.add(flow.Name, flow.View().Description)
			}
		}
		offered.files = len(offered.candidates) == 0 // it may be a path
	case "EPIC":
		query := epic.Query{Workspace: workspace, Words: typed, Limit: offeredEpics}
		if strings.HasPrefix(command.Description, liveArgument) {
			query.State = epic.Running
		}
		epics, _, _ := epic.Page(query)
		for _, summary := range epics {
			offered.add(summary.Name, summary.Began.Flow+", "+epic.Spoken(summary.State)+": "+summary.Began.Task)
		}
	}
	return offered
}
