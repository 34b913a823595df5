package plugin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/wire"
)

// A Spec says which conversation to open, and how.
type Spec struct {
	Name    string // what the user called the CLI: the manifest's name, or an added CLI's
	Program string // the CLI's file, with links resolved
	Model   string // "" is the CLI's default
	Effort  string // "" or one of the manifest's
	Workdir string // where the CLI is started
	Home    string // the manifest's Home, resolved

	// Resume is the id of a conversation to go on with. If the CLI does not
	// know it, the failure's kind is failure.Lost.
	Resume string
	// Fork makes a new conversation that starts with Resume's history.
	Fork bool

	Root   bool // the CLI runs as uid 0
	Fenced bool // the CLI runs inside hmz's fence
	// Anchored says that its commands run on another machine, where no path but Workdir means the same.
	// The adapter switches off whatever else would name this machine's files in a command.
	Anchored bool
	// ReadOnly says that the role may not write Workdir.
	ReadOnly bool
	// Connectors says that the user has let this role use the account's connectors and apps.
	// Without it, the adapter turns them off.
	Connectors bool

	// ShellPrefix and ToolServer lead into the manifest's [ToolFence]. At most one is set, and
	// the adapter must hold the CLI to it, whatever the CLI's settings say.
	ShellPrefix string // for the variable Shell.Prefix
	ToolServer  Endpoint
	// HomeGranted says that the workdir, or a path that is granted by name, lies in Home.
	HomeGranted bool
	// SignIns are files and folders outside Home that the CLI signs in with. Keep them from the tools that run in its process.
	SignIns []string
	// ProjectSettings has the content of each file that the ToolFence's Settings name, by its path.
	ProjectSettings map[string][]byte

	// Endpoint, unless zero, is a model server that the CLI must use instead of
	// its own sign-in. An adapter whose manifest has a Dialect wires it in.
	Endpoint Endpoint
	// Routes gives, for each [Route] by its name, the address that stands for its URL,
	// and the token of its first key. The adapter leads the CLI there, and changes nothing else.
	Routes map[string]Endpoint
	// Account says that an account is in force, so that no key or server in the
	// CLI's own settings may outrank its environment.
	Account bool
	// Variables are the names of the variables that the account sets.
	Variables []string
	// DisallowedTools are the CLI's tools that the model must not be offered.
	// Only an adapter with [CanDisallow] obeys it.
	DisallowedTools []string

	// Hooks are the moments, of those among the manifest's capabilities, at which to call [Host.Hook].
	Hooks []Moment
	// HookServer comes with Hooks if the manifest asks for it; see [HookTool].
	HookServer MCPServer
	// MCP are servers whose tools the model must be offered. It needs [CanMCP].
	MCP []MCPServer
	// Skills, unless "", is a folder that holds the manifest's Skills folder. The
	// CLI must find the skills there, beside the user's own.
	Skills string

	// Text is set for an added CLI that takes a prompt and prints an answer. Only an
	// adapter whose manifest has ServesText gets such a session.
	Text *TextCommand

	// Patience is how long the CLI may take over one step of setting up; see [Spec.SetUp].
	Patience time.Duration
}

// The placeholders in a [TextCommand]. PromptPlaceholder is always a whole argument.
const (
	PromptPlaceholder = "{prompt}"
	ModelPlaceholder  = "{model}"
	EffortPlaceholder = "{effort}"
)

// A TextCommand is what follows the program's name in the user's entry for a CLI that
// prints its answer. Without a [PromptPlaceholder], the prompt goes to the standard input.
type TextCommand struct {
	Args []ArgGroup
}

// An ArgGroup is a run of arguments that are passed or left out together.
type ArgGroup struct {
	Words []string
	// Optional says to leave the group out if it names a model or an effort that the role lacks.
	Optional bool
}

// Has reports whether an argument holds placeholder.
func (c TextCommand) Has(placeholder string) bool {
	return slices.ContainsFunc(c.Args, func(group ArgGroup) bool { return group.Has(placeholder) })
}

// Has reports whether one of the words holds placeholder.
func (g ArgGroup) Has(placeholder string) bool {
	return slices.ContainsFunc(g.Words, func(word string) bool { return strings.Contains(word, placeholder) })
}

// An Endpoint is a model server that speaks the manifest's Dialect.
type Endpoint struct {
	URL string // with no path: the API is under URL + "/v1"
	// Token is what to send as the key. It is no secret of the user's, but
	// belongs in Command.Env rather than in Args.
	Token string
	// Host is that of the server behind it, if the host knows.
	Host string
	// APIKey says that the key behind it goes in x-api-key, and not in Authorization.
	APIKey bool
}

// HasAccount reports whether hmz, and not the CLI's own settings, chooses its key and server.
func (s Spec) HasAccount() bool { return s.Account || len(s.Variables) > 0 || s.Endpoint.URL != "" }

// OnlyGivenServers reports whether the MCP servers in the CLI's own settings must stay off.
// No fence can hold what they do, so a role that only reads gets just those in MCP.
func (s Spec) OnlyGivenServers() bool { return s.ReadOnly && !s.Connectors }

// Sets reports whether the account sets variable.
func (s Spec) Sets(variable string) bool { return slices.Contains(s.Variables, variable) }

// Hooked reports whether the flow listens for a moment.
func (s Spec) Hooked(moment Moment) bool { return slices.Contains(s.Hooks, moment) }

// defaultPatience allows for a cold start on a busy machine.
const defaultPatience = 2 * time.Minute

// SetUp runs one step of opening a session, such as a handshake, under a
// deadline. If the CLI never answers, the error names the call.
func (s Spec) SetUp(ctx context.Context, call string, step func(context.Context) error) error {
	patience := cmp.Or(s.Patience, defaultPatience)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := step(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return failure.New(failure.Timeout, "%s did not answer %s within %s", cmp.Or(s.Name, "the CLI"), call, patience)
	}
	return err
}

func decodeSpec(open *wire.Open) Spec {
	spec := Spec{
		Model:    open.GetModel(),
		Effort:   open.GetEffort(),
		Workdir:  open.GetWorkdir(),
		Home:     open.GetHome(),
		Resume:   open.GetResume(),
		Fork:     open.GetFork(),
		Root:     open.GetRoot(),
		Fenced:   open.GetFenced(),
		Anchored: open.GetAnchored(),
		Name:     open.GetName(),
		Program:  open.GetProgram(),
		Endpoint: Endpoint{URL: open.GetEndpointUrl(), Token: open.GetEndpointToken(), Host: open.GetEndpointHost(), APIKey: open.GetEndpointApiKey()},
		Patience: time.Duration(open.GetPatienceMs()) * time.Millisecond,

		Account:         open.GetAccount(),
		Variables:       open.GetVariables(),
		DisallowedTools: open.GetDisallowedTools(),
		Skills:          open.GetSkills(),

		ReadOnly:    open.GetReadOnly(),
		Connectors:  open.GetConnectors(),
		ShellPrefix: open.GetShellPrefix(),
		ToolServer:  Endpoint{URL: open.GetToolServerUrl(), Token: open.GetToolServerToken()},
		HomeGranted: open.GetHomeGranted(),
		SignIns:     open.GetSignIns(),

		ProjectSettings: open.GetProjectSettings(),
	}
	for _, route := range open.GetRoutes() {
		if spec.Routes == nil {
			spec.Routes = map[string]Endpoint{}
		}
		spec.Routes[route.GetName()] = Endpoint{URL: route.GetUrl(), Token: route.GetToken(), Host: route.GetHost()}
	}
	for _, moment := range open.GetHooks() {
		spec.Hooks = append(spec.Hooks, Moment(moment))
	}
	for _, server := range open.GetMcp() {
		spec.MCP = append(spec.MCP, decodeServer(server))
	}
	if server := open.GetHookServer(); server != nil {
		spec.HookServer = decodeServer(server)
	}
	if text := open.GetText(); text != nil {
		spec.Text = &TextCommand{}
		for _, group := range text.GetArgs() {
			spec.Text.Args = append(spec.Text.Args, ArgGroup{Words: group.GetWords(), Optional: group.GetOptional()})
		}
	}
	return spec
}

func decodeServer(server *wire.McpServer) MCPServer {
	return MCPServer{Name: server.GetName(), URL: server.GetUrl(), Token: server.GetToken()}
}
