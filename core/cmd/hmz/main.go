// Command hmz runs flows over coding-agent CLIs.
package main

import (
	"context"
	"os"

	"hmz.local/core/internal/self/collector"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/cli"
)

func main() {
	defer crash.Watch()
	collector.PutOff()
	streams := cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Getenv: os.Getenv}
	os.Exit(cli.Main(context.Background(), os.Args[1:], streams)) //nolint:gocritic // skips the watch, so that only a panic pays for it
}
