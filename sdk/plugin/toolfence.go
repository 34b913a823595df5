package plugin

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
)

// A ToolFence asks for a second fence beside the CLI's, in which the agent's tools run.
// That one hides the CLI's Home and Credentials, and has none of its Hushed variables.
//
// The tools get there by Server, or else by the manifest's Shell.Prefix.
type ToolFence struct {
	// Server are the arguments that make Program serve its tools on its standard streams,
	// one message a line. The host starts it in the second fence, with an empty home, and
	// offers it as a WebSocket in [Spec.ToolServer].
	Server []string `json:"server,omitempty"`
	// Programs are those that the CLI seeks on PATH for its own use, such as git. They run
	// in the second fence too, since an agent may have replaced or configured them.
	Programs []string `json:"programs,omitempty"`
	// Reads are what the tools may read under Home, such as the user's skills.
	Reads []string `json:"reads,omitempty"`
	// Settings are glob patterns for a project's files that could lead round the fence. The host
	// seeks them from the workdir up to its repository's top, for the adapter to judge.
	Settings []string `json:"settings,omitempty"`
	// Preamble is a regular expression for the start of a command. Its one group is the
	// path of a file under Home that the shell must read, and the command gets a copy.
	Preamble string `json:"preamble,omitempty"`
	// Returns names a variable that holds the path of a file under Home. What a command
	// writes to that file is carried back to the CLI.
	Returns string `json:"returns,omitempty"`
}

func (m Manifest) validateToolFence(require requirement) {
	tools := m.ToolFence
	if tools == nil {
		return
	}
	require(m.Home != Home{}, "a tool fence needs a home")
	require(len(tools.Server) > 0 || m.Shell.Prefix != "", "a tool fence needs a server, or the shell's prefix")
	for _, program := range tools.Programs {
		require(fs.ValidPath(program) && !strings.Contains(program, "/"), "the tool fence's program %q must be a bare name", program)
	}
	for _, name := range tools.Reads {
		require(fs.ValidPath(name) && name != ".", "the tool fence's path %q must lie under the home", name)
	}
	for _, pattern := range tools.Settings {
		_, err := path.Match(pattern, "")
		require(err == nil && fs.ValidPath(pattern), "the tool fence's settings %q must be a glob under a project", pattern)
	}
	if tools.Preamble != "" {
		preamble, err := regexp.Compile(tools.Preamble)
		require(err == nil && preamble.NumSubexp() == 1 && tools.Preamble[0] == '^',
			"the tool fence's preamble %q must be a regular expression that starts with ^ and has one group", tools.Preamble)
	}
}
