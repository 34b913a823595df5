package agent

import (
	"context"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/toolfence"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
)

// guardTools tells the adapter what the agent's tools may reach of the CLI's account. If the
// manifest asks for it, it readies their own fence, which lasts until the session disconnects.
func (s *Session) guardTools(ctx context.Context, spec *plugin.Spec) error {
	spec.Connectors = s.agent.Consent.Connectors
	spec.ReadOnly = spec.Fenced && s.env.Grant.Local != grant.All
	s.tools = nil
	manifest := s.agent.Adapter.Manifest
	if manifest.ToolFence == nil || !spec.Fenced {
		return nil
	}
	if err := s.describeProject(ctx, spec); err != nil {
		return err
	}
	served := len(manifest.ToolFence.Server) > 0
	if spec.Anchored && !served {
		// Its commands run on another machine, in a fence that hides every sign-in.
		spec.ShellPrefix = s.tied().ShellPrefix()
		return nil
	}
	userVars := settings.Environ(s.env.Vars)
	if spec.Anchored { // the environment's are those of another machine
		userVars = settings.Environ(s.berth.Account.Vars)
	}
	tools, err := toolfence.Open(ctx, toolfence.Config{On: s.on, Manifest: manifest, Files: s.files.scratch, Home: s.berth.home, UserVars: userVars})
	if err != nil {
		return err
	}
	s.tools = tools
	s.onLink(tools.Close)
	if !served {
		spec.ShellPrefix = tools.ShellPrefix()
		return nil
	}
	spec.ToolServer, err = s.serveTools(ctx)
	return err
}

// describeProject gives the adapter what it needs to hold the tools that run in the CLI's own process.
func (s *Session) describeProject(ctx context.Context, spec *plugin.Spec) error {
	request, err := s.env.Site.Complete(s.env.Request())
	if err != nil {
		return err
	}
	userHome := settings.Environ(s.berth.Account.Vars)["HOME"]
	spec.HomeGranted = toolfence.Granted(request, spec.Home, userHome)
	if s.agent.Consent.TrustProject {
		return nil
	}
	patterns := s.agent.Adapter.Manifest.ToolFence.Settings
	spec.ProjectSettings, err = toolfence.ProjectSettings(ctx, s.env, patterns)
	return err
}

// serveTools gives the CLI a way to the server of its tools, from the CLI's own machine.
func (s *Session) serveTools(ctx context.Context) (plugin.Endpoint, error) {
	gate, err := s.reachGate(ctx)
	if err != nil {
		return plugin.Endpoint{}, err
	}
	endpoint, stop := gate.Serve(s.tools)
	s.releases = append(s.releases, stop)
	endpoint.URL = strings.Replace(endpoint.URL, gate.Addr(), s.gateAddr, 1)
	return endpoint, nil
}

// startCLI starts a fenced command, together with the server of its tools if it has one.
func (s *Session) startCLI(ctx context.Context, cli machine.Command, asked plugin.Command) (machine.Process, error) {
	if s.tools == nil {
		return s.on.Start(ctx, cli)
	}
	listing := s.berth.Adapter
	return s.tools.Start(ctx, toolfence.Launch{
		CLI:       cli,
		Program:   slices.Concat([]string{listing.CLI.Path}, listing.CLI.Args),
		Withheld:  s.signInVariables(cli.Env),
		Shared:    asked.Shared,
		ToolHosts: s.tied().Hosts(),
	})
}

// signInVariables names those that choose the CLI's key or server. It leaves out each that
// a flow's commands get too with the value that it has in vars, since the user has named it.
func (s *Session) signInVariables(vars []string) []string {
	ofCLI, ofCommands := settings.Environ(vars), settings.Environ(s.env.Vars)
	names := slices.Concat(s.berth.Adapter.Manifest.Hush().Hushed, s.berth.Account.Variables, s.berth.Account.Held)
	return slices.DeleteFunc(names, func(name string) bool { return ofCommands[name] != "" && ofCommands[name] == ofCLI[name] })
}
