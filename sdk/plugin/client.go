package plugin

import (
	"path/filepath"
	"strings"
)

// A Client says how the user's own CLI, outside any run, is given a skill and an MCP server.
type Client struct {
	// Skills is the folder that holds a folder for each of the user's skills. It starts
	// with "home/" (under the manifest's Home) or "user/" (under ~).
	Skills string `json:"skills"`
	// Get, followed by a server's name, makes the CLI exit with 0 only if it has that server.
	Get []string `json:"get"`
	// Add registers a server for all the user's projects. The host appends the server's
	// name, then EnvFlag and NAME=value for each variable, then "--" and the server's command.
	Add     []string `json:"add"`
	EnvFlag string   `json:"env_flag"`
}

func (m Manifest) validateClient(require requirement) {
	c := m.Client
	if c == nil {
		return
	}
	root, rest, _ := strings.Cut(c.Skills, "/")
	isRoot := root == "user" || root == "home" && m.Home.Default != ""
	require(isRoot && filepath.IsLocal(rest), "the client's skills must lie under home/ or user/, unlike %q", c.Skills)
	require(m.Program != "" && len(c.Get) > 0 && len(c.Add) > 0 && c.EnvFlag != "", "a client needs a program, get, add and env_flag")
}
