package cli

import (
	"embed"
	"math"
	"strings"

	"github.com/urfave/cli/v2"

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
