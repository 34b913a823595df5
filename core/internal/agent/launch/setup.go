package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/agent/toolfence"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// serverPatience allows for an MCP server that is downloaded as it starts.
const serverPatience = 2 * time.Minute

// A setup is a CLI while it is being prepared. Each step adds to the CLI and to the adapter's spec.
type setup struct {
	*CLI
	launcher *Launcher
	manifest plugin.Manifest
	spec     plugin.Spec
}

// locate finds the CLI's program and home. On another machine it also puts the conversation's files there.
func (s *setup) locate(ctx context.Context) error {
	localHome := s.launcher.LocalHome(s.agent, s.on, s.order.Env.Dir)
	if s.on.IsLocal() {
		if err := s.agent.Account.Exposure; err != nil {
			return err
		}
		s.home = localHome
		s.spec.Root = os.Geteuid() == 0
		s.spec.Program, _ = filepath.EvalSymlinks(s.agent.Adapter.CLI.Path) // if it is gone, starting it will say so
		return s.agent.Adapter.CLI.Err
	}
	facts, err := s.on.Facts(ctx)
	if err != nil {
		return err
	}
	s.drops = s.on.Drops() // Facts may have made a new link
	s.spec.Root = facts.Root
	remote := remoteSetup{CLI: s.CLI, launcher: s.launcher, facts: facts, manifest: s.manifest}
	remote.inheritVariables()
	if s.spec.Program, err = remote.findProgram(ctx); err != nil {
		return err
	}
	folder, err := remote.findHome(ctx)
	if err != nil {
		return err
	}
	s.RemoteHome = &RemoteHome{on: s.on, drops: s.drops, manifest: s.manifest, dir: s.home, local: localHome, folder: folder}
	return machine.SyncFolders(ctx, machine.Local{}, localHome, s.on, s.home, bundle.Choice{Names: s.order.From.Patterns(s.manifest)}, machine.TopUp)
}

// describe makes the scratch folder, and fills in what the order says of the spec.
func (s *setup) describe(ctx context.Context) (err error) {
	if s.scratch, err = s.on.PrivateDir(ctx); err != nil {
		return err
	}
	s.onCloseIfLinked(func() { _ = machine.RemoveAll(s.on, s.scratch) }) // failing that, the run's end removes it
	order, env := s.order, s.order.Env
	s.Own(order.From.ID)
	s.spec = plugin.Spec{
		Name: s.agent.Adapter.Name, Program: s.spec.Program, Root: s.spec.Root, Home: s.home, Workdir: env.Shown(),
		Model: s.agent.Model, Effort: s.agent.Effort, Resume: order.From.ID, Fork: order.Fork,
		Fenced: env.Fencer != nil, ReadOnly: env.Fencer != nil && env.Grant.Local != grant.All, Anchored: order.Placement.Near != nil,
		Account: s.agent.Provider() != "", Variables: s.agent.Account.Variables, DisallowedTools: s.agent.Account.DisallowedTools,
		Connectors: s.agent.Consent.Connectors, Text: s.agent.Adapter.TextCommand(),
	}
	if s.spec.Anchored {
		s.spec.Workdir, err = remoteshell.Workdir(ctx, s.on, env)
	}
	return err
}

// lease has open lend something at the gateway until the CLI closes. It
// returns the endpoint of that, with an address that works on the CLI's machine.
func (s *setup) lease(ctx context.Context, open func(*gateway.Gateway) (plugin.Endpoint, func())) (plugin.Endpoint, error) {
	gate, err := s.reachGateway(ctx)
	if err != nil {
		return plugin.Endpoint{}, err
	}
	endpoint, release := open(gate)
	s.onClose(release)
	endpoint.URL = strings.Replace(endpoint.URL, gate.Addr(), s.gatewayAddr, 1)
	return endpoint, nil
}

// reachGateway returns the gateway, and sets gatewayAddr.
func (s *setup) reachGateway(ctx context.Context) (*gateway.Gateway, error) {
	gate, err := s.launcher.startGateway()
	if err == nil && s.gatewayAddr == "" {
		s.gatewayAddr, err = s.on.Forward(ctx, gate.Addr())
	}
	return gate, err
}

func (s *setup) serve(ctx context.Context, handler http.Handler) (plugin.Endpoint, error) {
	return s.lease(ctx, func(gate *gateway.Gateway) (plugin.Endpoint, func()) { return gate.Serve(handler) })
}

func (s *setup) serveMCP(ctx context.Context, name string, handler http.Handler) (plugin.MCPServer, error) {
	endpoint, err := s.serve(ctx, handler)
	return plugin.MCPServer{Name: name, URL: endpoint.URL + "/mcp", Token: endpoint.Token}, err
}

// openRoute leads the CLI through the gateway, if its account has a key that the CLI must not see.
func (s *setup) openRoute(ctx context.Context) (err error) {
	if !s.agent.Gated() {
		return nil
	}
	if err := s.manifest.CheckRivals(s.launcher.LocalHome(s.order.Agent, s.on, s.order.Env.Dir)); err != nil {
		return failure.New(failure.Unsupported, "%v", err)
	}
	route := s.owner.Route(*s.agent.Account.Upstream)
	s.spec.Endpoint, err = s.lease(ctx, func(gate *gateway.Gateway) (plugin.Endpoint, func()) { return gate.Open(route) })
	return err
}

func (s *setup) addHooks(ctx context.Context) (err error) {
	for _, moment := range s.order.Extensions.Moments {
		if moment != AskUser && moment != Notification {
			s.spec.Hooks = append(s.spec.Hooks, plugin.Moment(moment))
		}
	}
	if len(s.spec.Hooks) > 0 && s.manifest.HookServer {
		s.spec.HookServer, err = s.serveMCP(ctx, client.HookServerName, s.owner.HookHandler())
	}
	return err
}

func (s *setup) addTools(ctx context.Context) error {
	tools := s.order.Extensions.Tools
	if len(tools) == 0 {
		return nil
	}
	server, err := s.serveMCP(ctx, toolserver.Name, toolserver.Handler(tools, s.owner.UseTool))
	s.spec.MCP = append(s.spec.MCP, server)
	return err
}

// addSkills writes the skills into the scratch folder, so that they are never in the user's tree.
// Each session has its own copy, which goes when the session closes.
func (s *setup) addSkills(context.Context) error {
	if len(s.order.Extensions.Skills) == 0 {
		return nil
	}
	const root = "skills"
	var list strings.Builder
	list.WriteString("\n\nYou have these skills. Read a skill's file before work that it applies to.\n")
	var files []bundle.File
	for _, sk := range s.order.Extensions.Skills {
		dir := path.Join(root, s.manifest.Skills, sk.Name)
		fmt.Fprintf(&list, "- %s (%s): %s\n", sk.Name, path.Join(s.scratch, dir, "SKILL.md"), sk.Description)
		for _, file := range sk.Files {
			files = append(files, bundle.File{Name: path.Join(dir, file.Path), Data: file.Data, Mode: 0o600 | file.Mode&0o100})
		}
	}
	if err := machine.WriteFiles(s.on, s.scratch, files); err != nil {
		return fmt.Errorf("cannot mount the skills: %w", err)
	}
	if s.manifest.Skills == "" {
		s.SkillList = list.String()
	} else {
		s.spec.Skills = path.Join(s.scratch, root)
	}
	return nil
}

// addServers connects the user's MCP servers. The CLI goes on without one that does not start.
func (s *setup) addServers(ctx context.Context) error {
	for _, server := range s.agent.Servers {
		relay, err := s.connectServer(ctx, server)
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("it gave no answer in time: %w", err)
		}
		if err != nil {
			s.owner.ServerFailed(server.Name, plugin.ServerNotice(server.Name, err.Error(), "Mend it under `mcp` in hmz's settings."))
			continue
		}
		offered, err := s.serveMCP(ctx, server.Name, relay)
		s.onClose(func() { relay.Close() })
		if err != nil {
			return err
		}
		s.spec.MCP = append(s.spec.MCP, offered)
	}
	return nil
}

// connectServer dials a server, or starts its command. The model steers that command, so it is fenced by the role's grant.
func (s *setup) connectServer(ctx context.Context, server toolserver.Server) (toolserver.Relay, error) {
	defer s.owner.PauseWatchdog()()
	ctx, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	if server.URL != "" {
		return server.Dial(ctx)
	}
	env := s.order.Env
	said := &machine.Excerpt{Tail: searchedStderr}
	command := machine.Command{Argv: server.Command, Dir: env.Dir, Env: slices.Concat(env.Vars, server.Vars), Stderr: said}
	if err := env.Confine(&command, env.Request()); err != nil {
		return toolserver.Relay{}, err
	}
	watch := env.Watch(env.Machine, &command)
	process, err := env.Machine.Start(ctx, command)
	if err != nil {
		return toolserver.Relay{}, err
	}
	s.servers = append(s.servers, process)
	streams := serverProcess{process}
	relay, err := toolserver.Join(ctx, streams)
	if err != nil {
		streams.Close()
		words := lastWords(said)
		words += "\n" + watch.Explain(ctx, words, scope.VarFlag+" ")
		err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(words))
	}
	return relay, err
}

// A serverProcess is an MCP server that ends when its streams are closed.
type serverProcess struct{ machine.Process }

func (p serverProcess) Close() error {
	p.Stop()
	<-p.Done()
	return p.Process.Close()
}

// openRelays gives the CLI a token for each key that the gateway keeps, and the addresses at which those tokens work.
func (s *setup) openRelays(ctx context.Context) error {
	if !s.agent.Relayed() {
		return nil
	}
	gate, err := s.reachGateway(ctx)
	if err != nil {
		return err
	}
	added := map[string]string{}
	s.spec.Routes = map[string]plugin.Endpoint{}
	for _, relay := range s.agent.Account.Relays {
		server := relay.Lend(added)
		token := s.rewrite.Lend(relay, &server)
		route := s.owner.Route(server)
		if relay.CommandsSource != "" && s.canIntercept() {
			if err := s.intercept(gate, route, relay.CommandsSource, added); err != nil {
				return err
			}
			continue
		}
		address, release := gate.Relay(route)
		s.onClose(release)
		endpoint := plugin.Endpoint{URL: strings.Replace(address, gate.Addr(), s.gatewayAddr, 1), Host: relay.Host(), Token: token}
		if relay.Variable != "" {
			added[relay.Variable] = endpoint.URL
		}
		if relay.InFile {
			s.rewrite.Lead(relay, endpoint.URL)
			continue
		}
		if len(relay.Keys) > 0 {
			endpoint.Token = added[relay.Keys[0]]
		}
		s.spec.Routes[relay.Name] = endpoint
	}
	vars := settings.Environ(s.agent.Account.Vars)
	maps.Copy(vars, added)
	s.agent.Account.Vars = nil
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		s.agent.Account.Vars = append(s.agent.Account.Vars, name+"="+vars[name])
	}
	return nil
}

// writeSubstitutes writes the files that the fence shows in the place of the CLI's settings.
func (s *setup) writeSubstitutes(context.Context) (err error) {
	s.substitutes = map[string]string{}
	for file, text := range s.rewrite.Files() {
		if s.substitutes[file], err = s.WriteScratch(fmt.Sprint("settings-", len(s.substitutes)), []byte(text)); err != nil {
			return err
		}
	}
	return nil
}

// canIntercept reports whether the gateway may be the CLI's proxy. A proxy leads to the
// whole network of this machine, so it is only for a CLI that can reach that anyway.
func (s *setup) canIntercept() bool {
	isHere := s.on.IsLocal() && !s.spec.Anchored && len(s.order.Placement.Sidecars) == 0
	isOnline := !s.spec.Fenced || s.order.Env.Request().Online()
	return isHere && isOnline
}

// intercept makes the gateway the CLI's proxy, by putting variables into added. The agent's commands
// get the user's own values back, from a script whose path goes into the variable named source.
func (s *setup) intercept(gate *gateway.Gateway, route gateway.Route, source string, added map[string]string) error {
	interception, release, err := gate.Intercept(route)
	if err != nil {
		return err
	}
	s.onClose(release)
	users := settings.Environ(s.agent.Account.Vars)
	trusted, _ := os.ReadFile(users["NODE_EXTRA_CA_CERTS"]) // most users have no such file
	authorities, err := s.WriteScratch("authorities.pem", slices.Concat(interception.Certificate, trusted))
	if err != nil {
		return err
	}
	const loopback = "localhost,127.0.0.1,::1"
	changed := map[string]string{"https_proxy": interception.Proxy, "no_proxy": loopback, "NO_PROXY": loopback, "NODE_EXTRA_CA_CERTS": authorities}
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if value, set := users[name]; set {
			added["HMZ_OWN_"+name] = value
			fmt.Fprintf(&script, "export %s=\"$HMZ_OWN_%[1]s\"\n", name)
		} else {
			fmt.Fprintf(&script, "unset %s\n", name)
		}
	}
	if users[source] != "" {
		added["HMZ_OWN_"+source] = users[source]
		fmt.Fprintf(&script, "if [ -f \"$HMZ_OWN_%s\" ]; then . \"$HMZ_OWN_%[1]s\"; fi\n", source)
	}
	maps.Copy(added, changed)
	added[source], err = s.WriteScratch("own-network.sh", []byte(script.String()))
	return err
}

// startShell lets a CLI that is anchored, or has sidecars, run commands on other machines.
func (s *setup) startShell(ctx context.Context) error {
	placement := s.order.Placement
	if !s.spec.Anchored && len(placement.Sidecars) == 0 {
		return nil
	}
	gate, err := s.launcher.startGateway()
	if err != nil {
		return err
	}
	homeVariables := append(slices.Collect(maps.Values(s.manifest.Moves)), s.manifest.Home.Env)
	config := remoteshell.Config{
		Target: s.order.Env, Name: placement.Target, Transient: placement.Transient,
		Near: s.on, Files: s.scratch, Shell: s.manifest.Shell, Sidecars: placement.Sidecars,
		Private: slices.Concat(s.manifest.Hush().Hushed, s.agent.Account.Variables, s.order.Env.Hushed, homeVariables),
		Secrets: s.agent.Account.Secrets, Serve: gate.Serve, Tell: s.owner.Notice, Wait: s.owner.PauseWatchdog, Lost: s.owner.Cut,
	}
	if s.spec.Anchored {
		config.Mirrors = &s.launcher.mirrors
	}
	if s.shell, err = remoteshell.Start(ctx, config); err != nil {
		return err
	}
	s.onClose(s.shell.Close)
	return nil
}

// fenceTools gives the agent's tools a fence of their own, if the manifest asks for one.
func (s *setup) fenceTools(ctx context.Context) (err error) {
	if s.manifest.ToolFence == nil || !s.spec.Fenced {
		return nil
	}
	if err := s.describeProject(ctx); err != nil {
		return err
	}
	hasServer := len(s.manifest.ToolFence.Server) > 0
	if s.spec.Anchored && !hasServer {
		// The commands run on another machine, in a fence that hides every sign-in already.
		s.spec.ShellPrefix = s.shell.ShellPrefix()
		return nil
	}
	userVars := s.order.Env.Vars
	if s.spec.Anchored { // the environment's variables are those of another machine
		userVars = s.agent.Account.Vars
	}
	s.toolFence, err = toolfence.Open(ctx, toolfence.Config{On: s.on, Manifest: s.manifest, Files: s.scratch, Home: s.home, UserVars: settings.Environ(userVars)})
	if err != nil {
		return err
	}
	s.onCloseIfLinked(s.toolFence.Close)
	if !hasServer {
		s.spec.ShellPrefix = s.toolFence.ShellPrefix()
		return nil
	}
	s.spec.ToolServer, err = s.serve(ctx, s.toolFence)
	return err
}

// describeProject gives the adapter what it needs to restrict the tools that run in the CLI's own process.
func (s *setup) describeProject(ctx context.Context) error {
	env := s.order.Env
	request, err := env.Fencer.Complete(env.Request())
	if err != nil {
		return err
	}
	s.spec.HomeGranted = toolfence.Granted(request, s.home, settings.Environ(s.agent.Account.Vars)["HOME"])
	for _, path := range s.agent.Account.SignIns {
		s.spec.SignIns = append(s.spec.SignIns, path, fence.Resolved(path))
	}
	if s.agent.Consent.TrustProject {
		return nil
	}
	s.spec.ProjectSettings, err = toolfence.ProjectSettings(ctx, env, s.manifest.ToolFence.Settings)
	return err
}
