// Package toolfence keeps an agent's tools from its CLI's sign-in and state.
//
// The CLI must read and rewrite its sign-in, so its own fence cannot hide that. A second
// fence stands beside it, with the same grant, scratch folder and private layers, but
// without the CLI's home. The agent's commands run there: see package shim. So do the file
// tools of a CLI that can serve them from another process. See docs/reference/security.md.
package toolfence

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"

	"hmz.local/core/internal/agent/toolfence/shim"
	"hmz.local/core/internal/agent/toolfence/shim/forward"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
)

// proxyVariables name an offline fence's proxy, which no other fence can reach.
var proxyVariables = []string{"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy", "http_proxy", "all_proxy"}

// A Config says whose tools are to be fenced.
type Config struct {
	On       machine.Machine // the CLI's machine
	Manifest plugin.Manifest // must have a ToolFence
	Files    string          // from PrivateDir; both fences can read it
	Home     string          // the CLI's home, which may be an account's
	// UserVars are the variables that say where the user's own home for the CLI is.
	UserVars map[string]string
}

// A Fence is the second fence of one session. Each start of the CLI builds it anew.
type Fence struct {
	Config
	self    string // hmz on that machine
	folder  string // holds the shims' socket; both fences can write it
	running atomic.Pointer[pair]
}

// Open makes the folder that the two fences meet in. The caller closes the result.
func Open(ctx context.Context, config Config) (*Fence, error) {
	self, err := machine.Self(ctx, config.On)
	if err != nil {
		return nil, err
	}
	folder, err := config.On.PrivateDir(ctx)
	if err != nil {
		return nil, err
	}
	return &Fence{Config: config, self: self, folder: folder}, nil
}

// Close removes the folder, once the CLI has ended.
func (f *Fence) Close() {
	_ = machine.RemoveAll(f.On, f.folder) // or it goes with the run
}

// ShellPrefix returns the program that runs its last argument, a script, in the fence.
func (f *Fence) ShellPrefix() string { return path.Join(f.bin(), forward.Script) }

func (f *Fence) bin() string { return path.Join(f.Files, "tool-shims") }

func (f *Fence) setupFile() string { return path.Join(f.Files, "tool-setup") }

// A Launch is one start of the CLI.
type Launch struct {
	// CLI is the command, with its Layout and its Planned. Program is the start of its Argv that names the CLI.
	CLI     machine.Command
	Program []string
	// Withheld are the CLI's variables that its tools do not get.
	Withheld []string
	// Shared are folders under the CLI's home that this conversation's tools may read.
	Shared []string
	// ToolHosts stay open to the tools of an offline role, beside those of its grant.
	ToolHosts []string
}

// Start starts the CLI, and the server of its tools. The result stands for both.
func (f *Fence) Start(ctx context.Context, launch Launch) (machine.Process, error) {
	if err := f.writeShims(launch); err != nil {
		return nil, err
	}
	p := &pair{stderr: launch.CLI.Stderr, said: machine.Excerpt{Tail: keptStderr}, done: make(chan struct{})}
	startTools := sync.OnceValue(func() (err error) {
		if err := f.makeShared(launch.Shared); err != nil {
			return err
		}
		command := f.toolsCommand(launch)
		command.Stderr = &p.said
		p.tools, err = f.On.Start(ctx, command)
		return err
	})
	// The CLI's fence makes the home that the other must hide. Once it has, the two are built side by side.
	command := f.cliCommand(launch.CLI)
	isPlanned := false
	command.Planned = func() error {
		isPlanned = true
		go startTools() //nolint:errcheck // it is asked again below
		return launch.CLI.Planned()
	}
	var err error
	if p.Process, err = f.On.Start(ctx, command); err != nil {
		if isPlanned && startTools() == nil {
			err = errors.Join(err, abandon(p.tools))
		}
		return nil, err
	}
	if err := startTools(); err != nil {
		return nil, errors.Join(err, abandon(p.Process))
	}
	go p.join()
	f.running.Store(p)
	return p, nil
}

// abandon ends one of the two processes, when the other could not start.
func abandon(process machine.Process) error {
	process.Stop()
	<-process.Done()
	return process.Close()
}

func (f *Fence) writeShims(launch Launch) error {
	tools := f.Manifest.ToolFence
	setup := forward.Setup{Folder: f.folder, Bin: f.bin(), Home: f.Home, Withheld: launch.Withheld, Preamble: tools.Preamble, Returns: tools.Returns}
	if !launch.CLI.Layout.Online() {
		setup.Pinned = proxyVariables
	}
	files := []bundle.File{{Name: path.Base(f.setupFile()), Data: forward.Encode(&setup), Mode: 0o600}}
	for _, program := range append([]string{forward.Script}, tools.Programs...) {
		files = append(files, bundle.File{Name: path.Join(path.Base(f.bin()), program), Data: shim.File(f.self, f.setupFile()), Mode: 0o700})
	}
	return machine.WriteFiles(f.On, f.Files, files)
}

// makeShared makes the folders now, since a fence can open only what exists.
func (f *Fence) makeShared(shared []string) error {
	if len(shared) == 0 {
		return nil
	}
	home, err := f.On.OpenDir(f.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, name := range shared {
		if err := home.MkdirAll(name); err != nil {
			return err
		}
	}
	return nil
}

// cliCommand lets the CLI find the shims, and the shims reach the server.
func (f *Fence) cliCommand(command machine.Command) machine.Command {
	request, needs := *command.Layout, *command.Layout.CLI
	needs.State = append(slices.Clone(needs.State), f.folder)
	request.CLI = &needs
	command.Layout = &request
	command.Env = append(slices.Clone(command.Env), "PATH="+f.bin()+":"+settings.Environ(command.Env)["PATH"])
	return command
}

// homes returns the CLI's home, and those that it has when the user starts it.
func (f *Fence) homes(workdir string) []string {
	homes := []string{f.Home}
	for _, home := range []plugin.Home{f.Manifest.Home, {Default: f.Manifest.Home.Default}} {
		dir := layout.HomeUnder(home, workdir, func(name string) string { return f.UserVars[name] })
		if path.IsAbs(dir) && !slices.Contains(homes, dir) {
			homes = append(homes, dir)
		}
	}
	return homes
}

// toolsCommand returns the command of the tools' server. Its fence is the CLI's, less all that only the CLI needs.
func (f *Fence) toolsCommand(launch Launch) machine.Command {
	command, tools := launch.CLI, f.Manifest.ToolFence
	request := *command.Layout
	own := request.CLI
	// Giving the CLI's name gives this fence the CLI's scratch folder.
	request.CLI = &layout.CLI{Places: layout.Places{Name: own.Name}, Program: own.Program, State: []string{f.folder}, Hosts: launch.ToolHosts}
	homes := f.homes(request.Workdir)
	request.Private = slices.Concat(request.Private, homes)
	request.CLI.Reads = slices.Clone(f.Manifest.Reads)
	for _, home := range homes {
		for _, name := range tools.Reads {
			request.CLI.Reads = append(request.CLI.Reads, path.Join(home, name))
		}
	}
	for _, name := range launch.Shared {
		request.CLI.Reads = append(request.CLI.Reads, path.Join(f.Home, name))
	}
	command.Layout = &request

	command.Planned = nil
	command.Argv = []string{f.self, "internal", shim.ServeVerb, f.setupFile()}
	command.Env = environment.Without(command.Env, launch.Withheld)
	if len(tools.Server) > 0 {
		command.Argv = slices.Concat(command.Argv, launch.Program, tools.Server)
		command.Env = append(command.Env, f.Manifest.Home.Env+"="+f.folder)
	}
	return command
}

// ServeHTTP joins a WebSocket to the CLI's own server of tools, one message to a line.
// That server takes one client, so it and its CLI end with the connection.
func (f *Fence) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := f.running.Swap(nil)
	if p == nil {
		http.Error(w, "no server of tools is waiting", http.StatusConflict)
		return
	}
	defer p.endSoon(r.Context())
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has sent the error
	}
	defer conn.CloseNow() //nolint:errcheck // the client may have closed it
	conn.SetReadLimit(plugin.MaxLine)
	go sendLines(r.Context(), conn, p.tools)
	for {
		_, message, err := conn.Read(r.Context())
		if err != nil {
			return
		}
		if _, err := p.tools.Write(append(bytes.TrimSpace(message), '\n')); err != nil {
			return
		}
	}
}

// sendLines sends each line of the server's output as a message, until either ends.
func sendLines(ctx context.Context, conn *websocket.Conn, server machine.Process) {
	defer conn.CloseNow() //nolint:errcheck // the client may have closed it
	for line, err := range plugin.Lines(server) {
		if err != nil || conn.Write(ctx, websocket.MessageText, line) != nil {
			return
		}
	}
}
