package cli

import (
	"strings"

	"github.com/urfave/cli/v2"
)

// addExamples ends the help of a command, and of each below it, with its examples.
func addExamples(command *cli.Command, name string) {
	if lines := examplesOf(name); lines != "" {
		if command.Description != "" {
			command.Description += "\n\n"
		}
		command.Description += "For example:\n\n  " + strings.ReplaceAll(lines, "\n", "\n  ")
	}
	for _, sub := range command.Subcommands {
		addExamples(sub, name+" "+sub.Name)
	}
}

// examplesOf returns a command's examples, one a line. It returns "" for a command whose description has its own.
func examplesOf(name string) string {
	switch strings.TrimPrefix(name, "hmz ") {
	case "epic":
		return "hmz epic list\nhmz epic show"
	case "epic list":
		return "hmz epic list --all --limit 10"
	case "epic show":
		return "hmz epic show          # the newest run here\nhmz epic show 3fa9c1   # the run whose name ends so"
	case "epic open":
		return "hmz epic open reviewer"
	case "epic pr":
		return "hmz epic pr --draft"
	case "epic trace":
		return "hmz epic trace -o trace.json"
	case "epic log":
		return "hmz epic log -f --tail 20"
	case "epic diff":
		return "hmz epic diff --stat\nhmz epic diff > run.patch"
	case "epic undo":
		return "hmz epic undo"
	case "epic say":
		return `hmz epic say --to actor "leave the public API as it is"` + "\n" + `hmz epic say --aside "what is left to do?"`
	case "epic answer":
		return `hmz epic answer "use the staging database"`
	case "epic stop":
		return "hmz epic stop"
	case "epic export":
		return "hmz epic export -o run.epic.tar.gz"
	case "epic import":
		return "hmz epic import run.epic.tar.gz"

	case "flow":
		return "hmz flow list\nhmz flow show rlar"
	case "flow list":
		return "hmz flow list"
	case "flow show":
		return "hmz flow show rlar"
	case "flow check":
		return "hmz flow check tidy"
	case "flow test":
		return "hmz flow test tidy --only budget"
	case "flow new":
		return "hmz flow new tidy"
	case "flow api":
		return "hmz flow api exec"
	case "flow stubs":
		return "hmz flow stubs"
	case "flow fork":
		return "hmz flow fork rlar my_rlar"
	case "flow install":
		return "hmz flow install @team/tidy@1.2.0"
	case "flow update":
		return "hmz flowverse fetch && hmz flow update"
	case "flow uninstall":
		return "hmz flow uninstall @team/tidy"

	case "flowverse":
		return "hmz flowverse list"
	case "flowverse list":
		return "hmz flowverse list team"
	case "flowverse add":
		return "hmz flowverse add https://git.example.com/flows.git team"
	case "flowverse fetch":
		return "hmz flowverse fetch team"
	case "flowverse remove":
		return "hmz flowverse remove team"

	case "account":
		return "hmz account add CLI@work\nhmz account list"
	case "account list":
		return "hmz account list"
	case "account login":
		return "hmz account login CLI@work"
	case "account test":
		return "hmz account test CLI@work"
	case "account models":
		return "hmz account models CLI@work --refresh"
	case "account recipes":
		return "hmz account recipes"
	case "account update":
		return "hmz account update CLI@paid --key < new-key.txt"
	case "account remove":
		return "hmz account remove CLI@old"

	case "secret", "secret set":
		return "hmz secret set staging < token.txt"
	case "secret list":
		return "hmz secret list"
	case "secret remove":
		return "hmz secret remove staging"

	case "runtime":
		return "hmz runtime add ssh gpu host=gpu.example.com\nhmz runtime check ssh@gpu"
	case "runtime list":
		return "hmz runtime list"
	case "runtime add":
		return "hmz runtime add ssh gpu host=gpu.example.com user=me\nhmz runtime add docker py image=python:3.13 cpus=4"
	case "runtime update":
		return "hmz runtime update ssh@gpu port=2222"
	case "runtime import":
		return "hmz runtime import gpu"
	case "runtime check":
		return "hmz runtime check ssh@gpu"
	case "runtime remove":
		return "hmz runtime remove ssh@gpu"

	case "plugin", "plugin list":
		return "hmz plugin list"
	case "plugin show":
		return "hmz plugin show scripted"
	case "plugin pin":
		return "hmz plugin pin\n" + `hmz plugin pin CLI --cli ">=2.1, <3"`
	case "plugin verify":
		return "hmz plugin verify"
	case "plugin test":
		return "hmz plugin test scripted"
	case "plugin new":
		return "hmz plugin new mycli"
	case "plugin sdk":
		return "cd hmz-plugin-mycli && hmz plugin sdk"

	case "env", "env show":
		return "hmz env show -f rlar -a CLI --env-file .env"
	case "web":
		return "hmz web --port 8080 --no-open"
	case "mcp":
		return "hmz mcp install"
	case "mcp install":
		return "hmz mcp install --dry-run"
	case "mcp skill":
		return "hmz mcp skill > SKILL.md"
	case "phone":
		return "hmz phone setup\nhmz phone test"
	case "phone setup":
		return "hmz phone setup --url https://ntfy.example.com --token < token.txt"
	case "phone test":
		return "hmz phone test"
	case "phone remove":
		return "hmz phone remove"
	case "update":
		return "hmz update"
	case "completion":
		return `eval "$(hmz completion bash)"`
	case "completion words":
		return "hmz completion words -- epic sh"

	case "internal", "internal anchor":
		return "hmz internal anchor --target ssh://gpu --check"
	case "internal anchor serve":
		return "hmz internal anchor serve --stdio"
	case "internal anchor rendezvous":
		return "hmz internal anchor rendezvous --listen 7400"
	}
	return ""
}
