package main

import (
	"path"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// toolFence asks for a second fence for codex's exec server, a second process that runs the commands and does the reading and
// writing of every file tool.
var toolFence = &plugin.ToolFence{
	Server:   []string{"exec-server", "--listen", "stdio", "--concurrent-requests", "32"},
	Programs: []string{"git", "lsb_release", "getconf", "bwrap"},
	Reads:    []string{"AGENTS.md", "AGENTS.override.md", "prompts", "skills", "plugins"},
}

// toolEnvironment is codex's name for the exec server.
const toolEnvironment = "hmz"

// connectorFeatures bring the account's apps and plugins. "connectors" is an older name of "apps".
var connectorFeatures = []string{"apps", "connectors", "remote_plugin"}

// guardSettings returns the settings that keep the agent from connectors and from codex's state. They go on the command line,
// which outranks config.toml.
func guardSettings(spec plugin.Spec) (settings []string) {
	if !spec.Connectors {
		for _, feature := range connectorFeatures {
			settings = append(settings, "features."+feature+"=false")
		}
	}
	if spec.OnlyGivenServers() {
		settings = append(settings, "features.plugins=false") // each may bring servers
	}
	if spec.ToolServer.URL != "" {
		settings = append(settings,
			"features.memories=false",       // the user's own sessions would obey what is saved there
			"features.shell_snapshot=false", // the snapshot would lie in the home, which the tools cannot read
			"allow_login_shell=false",       // a profile may reset PATH, which has codex's rg and apply_patch
		)
	}
	return settings
}

// fenceTools makes the exec server the only place in which a thread's tools can work.
func (s *session) fenceTools(config object) error {
	server := s.spec.ToolServer
	if server.URL == "" {
		return nil
	}
	if !s.spec.Anchored {
		config["shell_environment_policy.set."+manifest.Home.Env] = s.spec.Home // skills name their files by it
	}
	address := "ws" + strings.TrimPrefix(server.URL, "http")
	err := s.call("environment/add", object{"environmentId": toolEnvironment, "execServerUrl": address, "authBearerToken": server.Token}, nil)
	if failure.KindOf(err) == failure.Failed {
		return failure.New(failure.Unsupported, "this codex cannot run its tools apart from its sign-in (%v); update it with: %s", err, manifest.Install)
	}
	return err
}

// selectTools has a thread or a turn use the exec server. A resumed thread would not by itself.
func (s *session) selectTools(params object) {
	if s.spec.ToolServer.URL != "" {
		params["environments"] = []object{{"environmentId": toolEnvironment, "cwd": s.spec.Workdir}}
	}
}

// guardServers deals with the MCP servers in the config.toml of the user or the project. It turns them
// off if the role may not have them, and else moves those that are programs into the tools' fence.
func (s *session) guardServers(config object) error {
	if !s.spec.OnlyGivenServers() && s.spec.ToolServer.URL == "" {
		return nil
	}
	var read struct {
		Config struct {
			Servers map[string]struct{ Command, Cwd string } `json:"mcp_servers"`
		}
	}
	if err := s.call("config/read", object{"cwd": s.spec.Workdir}, &read); err != nil {
		return err
	}
	servers := object{}
	for name, server := range read.Config.Servers {
		if s.spec.OnlyGivenServers() {
			servers[name] = object{"enabled": false}
		} else if server.Command != "" {
			dir := server.Cwd
			if !path.IsAbs(dir) {
				dir = path.Join(s.spec.Workdir, dir)
			}
			servers[name] = object{"environment_id": toolEnvironment, "cwd": dir}
		}
	}
	// The flow's servers join the same table, since a name may have a dot, and since codex applies dotted keys in no fixed order.
	for key, server := range config {
		if name, ok := strings.CutPrefix(key, "mcp_servers."); ok {
			servers[name] = server
			delete(config, key)
		}
	}
	config["mcp_servers"] = servers
	return nil
}
