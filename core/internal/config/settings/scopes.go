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
}

// A Role is what the user gives to the agents that fill it.
type Role struct {
	Env Variables
	Git Variables // what the key git stands for
	MCP map[string]MCPServer
	// These are the parts of a [Consent], and nil where the settings do not say.
	Connectors, TrustProject, ExtraUsage *bool
}

// A Consent is what only the user can allow a role. No flow and no project can.
type Consent struct {
	Connectors   bool // it may use the connectors and apps of its account
	TrustProject bool // its CLI may obey a project's settings that could reach the sign-in
	ExtraUsage   bool // its vendor may bill on top of a plan that is used up
}

// An MCPServer is a program that speaks MCP on its standard streams, or an address.
type MCPServer struct {
	Command []string
	Env     Variables
	URL     string
	Headers Variables
}

// FlowServer names the MCP server of a flow's own tools.
const FlowServer = "flow"

// GitToken is the variable that holds a role's git.token.
const GitToken = "GH_TOKEN"

func (s *Settings) scopes() (scopes Scopes, _ error) {
	d := s.doc
	var envErr, agentErr error
	scopes.Env, envErr = d.variables("env", s.value("env"))
	scopes.Agent, agentErr = d.role("agent", s.value("agent"))
	verifierErr := d.each(s.value("verifier"), func(key, value *yaml.Node) (err error) {
		if key.Value != "env" {
			return d.misspelt(key, "env")
		}
		scopes.Verifier, err = d.variables("verifier.env", value)
		return err
	})
	scopes.Roles = map[string]Role{}
	rolesErr := d.each(s.value("roles"), func(name, body *yaml.Node) (err error) {
		scopes.Roles[name.Value], err = d.role("roles."+name.Value, body)
		return err
	})
	return scopes, errors.Join(envErr, agentErr, verifierErr, rolesErr)
}

func (d *document) role(field string, node *yaml.Node) (role Role, err error) {
	role.Git, role.MCP = Variables{}, map[string]MCPServer{}
	err = d.each(node, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "env":
			role.Env, err = d.variables(field+".env", value)
		case "git":
			err = d.each(value, func(key, value *yaml.Node) error { return d.gitKey(role.Git, field+".git", key, value) })
		case "mcp":
			err = d.each(value, func(name, body *yaml.Node) (err error) {
				role.MCP[name.Value], err = d.mcpServer(field+".mcp."+name.Value, name, body)
				return err
			})
		case "connectors":
			role.Connectors, err = d.choice(field+".connectors", value)
		case "trust_project":
			role.TrustProject, err = d.choice(field+".trust_project", value)
		case "extra_usage":
			role.ExtraUsage, err = d.choice(field+".extra_usage", value)
		default:
			err = d.misspelt(key, "env", "git", "mcp", "connectors", "trust_project", "extra_usage")
		}
		return err
	})
	return role, err
}

// choice reads true or false. It returns nil for an empty value.
func (d *document) choice(field string, value *yaml.Node) (on *bool, err error) {
	if value.Decode(&on) != nil {
		return nil, d.errorf(value, "%s must be true or false", field)
	}
	return on, nil
}

func (d *document) gitKey(into Variables, field string, key, value *yaml.Node) error {
	names, known := map[string][2]string{
		"name": {"GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"}, "email": {"GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"}, "token": {GitToken, "GITHUB_TOKEN"},
	}[key.Value]
	if !known {
		return d.misspelt(key, "name", "email", "token")
	}
	err := d.setVariable(into, names[0], field, key, value)
	into[names[1]] = into[names[0]]
	return err
}

func (d *document) mcpServer(field string, name, body *yaml.Node) (server MCPServer, err error) {
	if !plugin.ValidName(name.Value) || name.Value == FlowServer {
		return server, d.errorf(name, "%.80q cannot name an MCP server; use lower-case letters, digits, - and _, and not %q", name.Value, FlowServer)
	}
	server.Headers = Variables{}
	err = d.each(body, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "command":
			server.Command, err = d.command(value)
		case "env":
			server.Env, err = d.variables(field+".env", value)
		case "url":
			server.URL, err = d.word(value)
		case "headers":
			err = d.each(value, func(header, value *yaml.Node) error {
				return d.setVariable(server.Headers, header.Value, field+".headers", header, value)
			})
		default:
			err = d.misspelt(key, "command", "env", "url", "headers")
		}
		return err
	})
	address, _ := url.Parse(server.URL)
	switch isCommand := len(server.Command) > 0; {
	case err != nil:
	case isCommand == (server.URL != ""), isCommand && len(server.Headers) > 0, !isCommand && len(server.Env) > 0:
		err = d.errorf(name, "%s: give either command, with any env, or url, with any headers", field)
	case secret.LooksLikeKey(server.URL + " " + strings.Join(server.Command, " ")):
		err = d.errorf(name, "%s: a key is never written in a command or a url; pass it under env or headers, as {secret: NAME}", field)
	case !isCommand && (address == nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		err = d.errorf(name, "%s: the url must begin with https:// or http://", field)
	}
	return server, err
}

// Consent returns what the user allows a role. What is said of it outranks what is said of all.
func (s Scopes) Consent(role string) Consent {
	own, no := s.Roles[role], new(bool)
	return Consent{
		Connectors:   *cmp.Or(own.Connectors, s.Agent.Connectors, no),
		TrustProject: *cmp.Or(own.TrustProject, s.Agent.TrustProject, no),
		ExtraUsage:   *cmp.Or(own.ExtraUsage, s.Agent.ExtraUsage, no),
	}
}

// Servers returns the MCP servers of a role. One of its own replaces one that is for all.
func (s Scopes) Servers(role string) map[string]MCPServer {
	servers := map[string]MCPServer{}
	maps.Copy(servers, s.Agent.MCP)
	maps.Copy(servers, s.Roles[role].MCP)
	return servers
}
