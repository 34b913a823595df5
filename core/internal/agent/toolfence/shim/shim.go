// Package shim carries a CLI's commands from its own fence into that of its tools.
//
// In the CLI's fence a shim stands for each program. It hands its arguments, variables
// and standard streams to the server in the other fence, over a unix socket, and exits
// as the command did. Both are hmz's own binary, started again. Package forward is the shim's side.
//
// The package must not import net, or each command would wait for most of hmz to initialise.
package shim

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/agent/toolfence/shim/forward"
)

// ServeVerb starts the server. It stands after "hmz internal" and before SETUP [PROGRAM ARG...].
const ServeVerb = "tool-server"

const statusNotFound = 127

// longestShebang is how much of a #! line every supported kernel reads.
const longestShebang = 127

// File returns the content of every shim, which stands for the program that has its name. self is hmz's path.
func File(self, setupFile string) []byte {
	word := forward.Word(setupFile)
	line := "#!" + self + " " + word + "\n"
	if len(line) > longestShebang || strings.ContainsAny(self+word, " \t\n#") {
		// A shell passes the same arguments, and takes a millisecond more.
		line = "#!/bin/sh\nexec " + shellescape.QuoteCommand([]string{self, word}) + ` "$0" "$@"` + "\n"
	}
	return []byte(line)
}

// The script's shim and the server run from init, so that any program that embeds hmz can act as both.
func init() {
	if setupFile, argv, ok := forward.Invoked(); ok {
		forward.Exit(setupFile, func(setup forward.Setup) (int, error) { return forwardScript(setup, argv[len(argv)-1]) })
	}
	if len(os.Args) >= 4 && os.Args[1] == "internal" && os.Args[2] == ServeVerb {
		forward.Exit(os.Args[3], func(setup forward.Setup) (int, error) { return serve(setup, os.Args[4:]) })
	}
}

// forwardScript has the server run a script, and sends its preamble along.
func forwardScript(setup forward.Setup, script string) (int, error) {
	c := forward.Call{Argv: []string{forward.Script, script}}
	c.Mention, c.Preamble = preambleOf(setup, script)
	return setup.Run(c)
}

// preambleOf returns the words by which a script names its preamble, and what that holds.
func preambleOf(setup forward.Setup, script string) (mention, content string) {
	pattern, err := regexp.Compile(setup.Preamble)
	if err != nil {
		return "", ""
	}
	match := pattern.FindStringSubmatch(script)
	if len(match) != 2 {
		return "", ""
	}
	path := strings.Trim(match[1], "'")
	if !setup.InHome(path) {
		return "", ""
	}
	text, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return "", "" // the script then misses it too, as it would have anyway
	}
	return match[1], setup.WithoutShims(string(text))
}
