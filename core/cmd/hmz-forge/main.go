// Command hmz-forge asks GitHub, Gitea, Forgejo or GitLab one thing for hmz. It is a program of its
// own so that hmz does not carry those servers' clients, which would slow its every start.
package main

import (
	"context"
	"fmt"
	"os"

	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/env/forge/serve"
)

func main() {
	switch {
	case len(os.Args) == 2 && os.Args[1] == "--version":
		fmt.Println(forge.ProgramName, version.String())
	case len(os.Args) == 2 && os.Args[1] == forge.AskArgument:
		if err := forge.Answer(context.Background(), os.Stdin, os.Stdout, serve.Connect); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	default:
		fmt.Fprintln(os.Stderr, "hmz starts this program to reach a forge; to open a pull request, run `hmz epic pr`")
		os.Exit(2)
	}
}
