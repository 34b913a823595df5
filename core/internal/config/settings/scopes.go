package settings

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

// Scopes are the keys env, verifier, agent and roles.
type Scopes struct {
	Env, Verifier Variables
	Agent         Role // for every role
	Roles         map[string]Role
	// ForgeTokens names the variables that the key forges takes tokens from. They are secrets, whatever they look like.
	ForgeTokens []string
	// PhoneSecrets names those that the key phone takes its topic and token from, likewise.
	PhoneSecrets []string
}

// A Role is what the user gives to the agents that fill it.
type Role struct {
	Env Variables            `yaml:"env"`
	Git Variables            `yaml:"git" as:"git"` // git.name, git.email and git.token, as the variables that git reads
	MCP map[string]MCPServer `yaml:"mcp"`
	// These are the parts of a [Consent]. Each is nil if the settings do not say.
	Connectors   *bool `yaml:"connectors"`
	TrustProject *bool `yaml:"trust_project"`
	ExtraUsage   *bool `yaml:"extra_usage"`
}

// A Consent is what only the user can allow a role. No flow and no project can.
type Consent struct {
	Connectors   bool // it may use the connectors and apps of its account
	TrustProject bool // its CLI may obey a project's settings that could reach the sign-in
	ExtraUsage   bool // its vendor may bill on top of a plan that is used up
}

// An MCPServer is a program that speaks MCP on its standard streams, or an address.
type MCPServer struct {
	Command []string  `yaml:"command" as:"command"`
	Env     Variables `yaml:"env"`
	URL     string    `yaml:"url"`
	Headers Variables `yaml:"headers" as:"headers"`
}

// FlowServer names the MCP server of a flow's own tools.
const FlowServer = "flow"

// GitToken is the variable that holds a role's git.token.
const GitToken = "GH_TOKEN"

func (s *Settings) scopes() (scopes Scopes, _ error) {
	d := s.doc
	var envErr, agentErr, verifierErr, rolesErr error
	scopes.Env, envErr = d.variables("env", s.value("env"))
	scopes.Agent, agentErr = d.role("agent", s.value("agent"))
	scopes.Verifier, verifierErr = d.envOnly("verifier", s.value("verifier"))
	scopes.Roles, rolesErr = decodeMap(d, s.value("roles"), func(name, body *yaml.Node) (Role, error) { return d.role("roles."+name.Value, body) })
	return scopes, errors.Join(envErr, agentErr, verifierErr, rolesErr)
}

// envOnly reads a mapping whose only key is env. It returns nil if that key is absent.
func (d *document) envOnly(path string, node *yaml.Node) (Variables, error) {
	var only struct {
		Env Variables `yaml:"env"`
	}
	err := d.decode(path, node, &only)
	return only.Env, err
}

func (d *document) role(path string, node *yaml.Node) (role Role, err error) {
	err = d.decode(path, node, &role)
	return role, err
}

// gitVariables returns the variables that a key under `git` sets, or nil for an unknown key.
func gitVariables(key string) []string {
	switch key {
	case "name":
		return []string{"GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"}
	case "email":
		return []string{"GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"}
	case "token":
		return []string{GitToken, "GITHUB_TOKEN"}
	}
	return nil
}

func (d *document) mcpServer(parent string, name, body *yaml.Node) (server MCPServer, err error) {
	if !plugin.ValidName(name.Value) || name.Value == FlowServer {
		return server, d.errorf(name, "%.80q cannot name an MCP server; use lower-case letters, digits, - and _, and not %q", name.Value, FlowServer)
	}
	path := parent + "." + name.Value
	if err := d.decode(path, body, &server); err != nil {
		return server, err
	}
	address, _ := url.Parse(server.URL)
	isCommand := len(server.Command) > 0
	switch {
	case isCommand == (server.URL != ""), isCommand && len(server.Headers) > 0, !isCommand && len(server.Env) > 0:
		return server, d.errorf(name, "%s: give either command, with any env, or url, with any headers", path)
	case secret.LooksLikeKey(server.URL + " " + strings.Join(server.Command, " ")):
		return server, d.errorf(name, "%s: a key is never written in a command or a url; pass it under env or headers, as {secret: NAME}", path)
	case !isCommand && (address == nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return server, d.errorf(name, "%s: the url must begin with https:// or http://", path)
	}
	return server, nil
}

// Consent returns what the user allows a role. A value under roles.<role> overrides one under agent.
func (s Scopes) Consent(role string) Consent {
	own := s.Roles[role]
	no := new(false)
	return Consent{
		Connectors:   *cmp.Or(own.Connectors, s.Agent.Connectors, no),
		TrustProject: *cmp.Or(own.TrustProject, s.Agent.TrustProject, no),
		ExtraUsage:   *cmp.Or(own.ExtraUsage, s.Agent.ExtraUsage, no),
	}
}

// Servers returns the MCP servers of a role. One under roles.<role> replaces one of the same name under agent.
func (s Scopes) Servers(role string) map[string]MCPServer {
	servers := map[string]MCPServer{}
	maps.Copy(servers, s.Agent.MCP)
	maps.Copy(servers, s.Roles[role].MCP)
	return servers
}
