package plugin

import "slices"

// Protocol is the version of the adapter contract that this SDK speaks. It
// rises only for a change that an older peer could not ignore.
const Protocol = 1

// BinaryPrefix starts the file name of every adapter.
const BinaryPrefix = "hmz-plugin-"

// A Manifest holds an adapter's facts. `hmz-plugin-<name> describe` prints it
// as JSON, and the host acts on it without knowing the CLI.
type Manifest struct {
	Name        string `json:"name"`     // as in hmz-plugin-<name> and -a <name>
	Version     string `json:"version"`  // the adapter's own, in SemVer
	Protocol    int    `json:"protocol"` // filled in by Serve
	Description string `json:"description"`
	// Aliases are other names that a user may call the CLI by.
	Aliases []string `json:"aliases,omitempty"`

	// Program is the CLI's executable, sought on PATH. It is empty for an
	// adapter that starts none.
	Program string `json:"program,omitempty"`
	// Args follow Program whenever the host starts it, before the adapter's own. They are for a preset.
	Args []string `json:"args,omitempty"`
	// Presets are more CLIs that the adapter drives, which differ only in their
	// facts. An adapter or an added CLI of the same name wins over one. [Spec.Name] says which runs.
	Presets []Manifest `json:"presets,omitempty"`
	// Generic marks an adapter with no Program of its own, which serves the CLIs
	// that a user adds under `clis` in the settings.
	Generic bool `json:"generic,omitempty"`
	// ServesText says that a Generic adapter also obeys [Spec.Text].
	ServesText bool `json:"serves_text,omitempty"`
	// VersionArgs make Program print its version and exit.
	VersionArgs []string `json:"version_args,omitempty"`
	// Install is the command that installs Program.
	Install string `json:"install,omitempty"`
	// Least is the oldest version of Program that works. A run refuses an older one.
	Least string `json:"least,omitempty"`
	// SignIn is the command that signs Program in. A run gives it when the CLI has no sign-in.
	SignIn string `json:"sign_in,omitempty"`
	// SelfContained says that Program, where it is no script, needs no other file
	// of its own. The host may then send it to a machine that lacks it.
	SelfContained bool `json:"self_contained,omitempty"`
	// Helpers name the programs that Program starts for itself, each in a process group of its
	// own. The host does not take them for background jobs, for which an idle CLI keeps running.
	Helpers []string `json:"helpers,omitempty"`
	// Tested lists the versions of Program that were run for real.
	Tested []string `json:"tested,omitempty"`
	// Unverified says that none was. [Serve] fills it in.
	Unverified bool `json:"unverified,omitempty"`

	// Home is where the CLI keeps its state.
	Home Home `json:"home,omitzero"`
	// Sessions are glob patterns, under Home, for the files and folders of one
	// conversation. Each holds "{id}", so that none matches a shared store. The epic keeps them.
	Sessions []string `json:"sessions,omitempty"`
	// Credentials are the CLI's sign-in files. Each starts with "home/" (under
	// Home), "user/" (under ~) or "config/" (under $XDG_CONFIG_HOME). Put first
	// the one that a new sign-in rewrites: when it changes, the host forgets the account's limits.
	Credentials []string `json:"credentials,omitempty"`

	// State, Config and Reads shape the fence. Each entry names one file or
	// folder. It starts as a credential does, or with "work/" (under the workdir).

	// State is what the CLI must write, beside Home.
	State []string `json:"state,omitempty"`
	// Config is what the CLI would run or obey at a later start, perhaps outside
	// the fence: settings, hooks, plugins. It is read-only, even under Home. If the CLI
	// itself writes under such a folder, name that part in State. Otherwise a new file there is
	// set aside after the turn, and a new folder stays only while it is empty.
	Config []string `json:"config,omitempty"`
	// SharedConfig is like Config, for a file that is ordinary work to people who lack
	// the CLI, such as its runtime's settings. It is read-only only where Program is on PATH.
	SharedConfig []string `json:"shared_config,omitempty"`
	// Rewrites names the entries of Config that are JSON files which the CLI writes at every
	// start, each with the keys, at any depth, that can make it run something. Where the fence
	// cannot keep such a file read-only, only a change to those keys is undone.
	Rewrites map[string][]string `json:"rewrites,omitempty"`
	// Restores names the files, in folders of Config, that the CLI writes anew before it runs them.
	// Its fence gives it private folders in their place. Where it cannot, all else in them is swept.
	Restores []string `json:"restores,omitempty"`
	// Seeds gives first contents to entries of Config that the CLI makes by itself in
	// a home that is not its default. The host writes them first, so that the fence can guard them.
	Seeds map[string]string `json:"seeds,omitempty"`
	// SeedDefault says that the CLI makes them in its default home too. No file there is replaced.
	SeedDefault bool `json:"seed_default,omitempty"`
	// Keychain says that on macOS the CLI keeps its sign-in in the user's keychain.
	Keychain bool `json:"keychain,omitempty"`
	// Reads is what the CLI must read, although hidden or outside the grant.
	Reads []string `json:"reads,omitempty"`

	// Hushed are the variables that choose the CLI's credential or endpoint.
	// [Serve] adds those that the other fields name.
	Hushed []string `json:"hushed,omitempty"`
	// Endpoint is the variable that points the CLI at another model server.
	Endpoint string `json:"endpoint,omitempty"`
	// EndpointAliases name an account's server while Endpoint is unset, so that a key
	// for the server that they name never goes to DefaultURL.
	EndpointAliases []string `json:"endpoint_aliases,omitempty"`
	// Authority is the CLI's own variable for a file of certificates to trust. The gateway obeys it too.
	Authority string `json:"authority,omitempty"`
	// Dialect is the API that the CLI speaks to that server.
	Dialect Dialect `json:"dialect,omitempty"`
	// Hosts are where the CLI's model and sign-in are. With none and no Dialect, an
	// offline role that names no host is refused, unless the CLI is Modelless.
	Hosts []string `json:"hosts,omitempty"`
	// Clouds are the other providers that a variable can switch the CLI to.
	Clouds []Cloud `json:"clouds,omitempty"`

	// Keys are the variables that hold a key for Dialect. The first that is set wins.
	// With these, Endpoint and DefaultURL, an account's key stays in the gateway.
	Keys []Key `json:"keys,omitempty"`
	// DefaultURL is where a key goes while Endpoint is unset; the API is under DefaultURL + "/v1".
	DefaultURL string `json:"default_url,omitempty"`
	// RoutesKeys says that the adapter answers [KeysCommand]. [Serve] fills it in.
	RoutesKeys bool `json:"routes_keys,omitempty"`
	// NamesPayer says that its answer has a [Payer]. The host then asks at every run, and not only where a key is set.
	NamesPayer bool `json:"names_payer,omitempty"`
	// Surveyed are more variables whose values a [Survey] holds. Each may end in "*".
	Surveyed []string `json:"surveyed,omitempty"`
	// Context says how the CLI is told the size of a model's context.
	Context ContextSize `json:"context,omitzero"`
	// Ways are the ways to make an account, the usual one first.
	Ways []Way `json:"ways,omitempty"`
	// Recipes are other vendors' servers that an account can use.
	Recipes []Recipe `json:"recipes,omitempty"`
	// Shared are the settings and skills, as paths under Home, that an account's
	// home takes from the user's.
	Shared []string `json:"shared,omitempty"`
	// Moves gives, for a "user/" or "config/" entry of Credentials, the variable
	// to set to the account's own path for it. An entry with none follows Home.Env.
	Moves map[string]string `json:"moves,omitempty"`
	// Rivals are settings that keep the CLI from starting behind the gateway.
	Rivals []Rival `json:"rivals,omitempty"`
	// Catalog says how the CLI lists its models. With none, the user names them.
	Catalog Catalog `json:"catalog,omitzero"`

	// Skills is where under [Spec.Skills] the CLI expects a folder for each skill,
	// such as "." or ".claude/skills". With none, skills are listed in the prompt.
	Skills string `json:"skills,omitempty"`

	// Shell says how the CLI is made to run its commands through a shim. With none, it cannot be anchored.
	Shell Shell `json:"shell,omitzero"`

	// ToolFence, unless nil, keeps the agent's tools from the CLI's sign-in and state.
	ToolFence *ToolFence `json:"tool_fence,omitempty"`

	// Interactive, unless nil, lets a person open a conversation in the CLI's own interface.
	Interactive *Interactive `json:"interactive,omitempty"`

	// Client, unless nil, lets `hmz mcp install` set the CLI up to write and start flows.
	Client *Client `json:"client,omitempty"`

	// HookServer asks for [Spec.HookServer], for a CLI whose hooks cannot reach its standard output.
	HookServer bool `json:"hook_server,omitempty"`

	// TrialModel is the model to name when the CLI runs against the scripted
	// model, if its default will not do.
	TrialModel string `json:"trial_model,omitempty"`
	// Modelless marks a CLI that obeys the scripted model's directives by itself,
	// although it has a Dialect. The conformance suite then expects no request.
	Modelless bool `json:"modelless,omitempty"`

	// Efforts are the values allowed after the model; "*" allows any word.
	Efforts []string `json:"efforts,omitempty"`
	// WatchdogSeconds is how long a turn may be silent; 0 means 900.
	WatchdogSeconds float64 `json:"watchdog_seconds,omitempty"`
	// Capabilities are what the CLI can do, and the moments that it reports.
	// Most turn on checks in the conformance suite.
	Capabilities []Capability `json:"capabilities,omitempty"`
}

// Home says where a CLI keeps its state: $Env/Sub if Env is set, else Default.
type Home struct {
	Env     string `json:"env,omitempty"`
	Sub     string `json:"sub,omitempty"`
	Default string `json:"default"` // starts with "~/"
}

// Shell lists the ways in which a CLI finds the shell for its agent's commands.
// The host uses each that is set. That shell must be called with -c.
type Shell struct {
	// Variable names one that holds the shell's path. The host sets it to a shim named bash.
	Variable string `json:"variable,omitempty"`
	// Prefix names one that holds a program, which gets each command as its last argument.
	Prefix string `json:"prefix,omitempty"`
	// Path says that it seeks bash on PATH. The host puts the shim first there; without -c, that is the real bash.
	Path bool `json:"path,omitempty"`
	// Login says that it takes the user's shell from /etc/passwd. The host shows it one in which every shell is the shim.
	Login bool `json:"login,omitempty"`
	// Omit is a regular expression for the part of a command that is only for the CLI's own machine. The host cuts it out.
	Omit string `json:"omit,omitempty"`
	// Report is a regular expression for a command, whose one group is the path of a
	// small file that the command writes for the CLI to read. The host brings it back.
	Report string `json:"report,omitempty"`
}

// A Dialect is a model API.
type Dialect string

// The dialects that hmz knows.
const (
	AnthropicMessages Dialect = "anthropic-messages"
	OpenAIResponses   Dialect = "openai-responses"
	ChatCompletions   Dialect = "chat-completions"
)

// A Capability is something that not every CLI can do. A role names those it
// relies on in needs=, and a run checks them before it starts.
type Capability string

// The capabilities. A host ignores any that it does not know.
const (
	CanResume    Capability = "resume"    // go on with a conversation in a new process
	CanFork      Capability = "fork"      // branch a conversation
	CanSteer     Capability = "steer"     // take words during a turn
	CanInterrupt Capability = "interrupt" // end a turn and keep the process
	CanContinue  Capability = "continue"  // keep the prompt and the work of a turn that was cut short
	CanSchema    Capability = "schema"    // hold an answer to a JSON schema by itself
	CanAsk       Capability = "ask"       // put the agent's questions to a person
	CanCount     Capability = "usage"     // report a turn's tokens
	CanPrice     Capability = "cost"      // report a turn's cost
	CanGauge     Capability = "quota"     // report a subscription's [Quota]
	CanPursue    Capability = "goal"      // work on a [Turn.Goal] until it judges it met
	CanCompact   Capability = "compact"   // shorten its conversation for a [Turn.Compaction]
	CanDisallow  Capability = "disallow"  // withhold [Spec.DisallowedTools] from the model
	CanMCP       Capability = "mcp"       // offer the tools of [Spec.MCP]
	CanTrace     Capability = "trace"     // turn the CLI's logs into spans; [Serve] adds it for [WithTracer]
)

// Capabilities lists every capability that this SDK knows.
var Capabilities = []Capability{
	CanResume, CanFork, CanSteer, CanInterrupt, CanContinue, CanSchema, CanAsk, CanCount, CanPrice, CanGauge, CanPursue, CanCompact, CanDisallow, CanMCP, CanTrace,
	PreToolUse, PermissionRequest, SubagentStart, SubagentStop,
}

// Can reports whether the adapter declares capability.
func (m Manifest) Can(capability Capability) bool {
	return slices.Contains(m.Capabilities, capability)
}

// Preset returns the manifest under which the adapter drives one of its Presets.
// Its Name, Version and Protocol are the adapter's.
func (m Manifest) Preset(name string) (Manifest, bool) {
	i := slices.IndexFunc(m.Presets, func(preset Manifest) bool { return preset.Name == name })
	if i < 0 {
		return Manifest{}, false
	}
	preset := m.Presets[i]
	preset.Name, preset.Version, preset.Protocol = m.Name, m.Version, m.Protocol
	return preset, true
}

// completed returns m with the fields that [Serve] derives from the others, in the presets too.
func (m Manifest) completed() Manifest {
	m.Protocol = Protocol
	m.Unverified = m.Program != "" && len(m.Tested) == 0
	m.Presets = slices.Clone(m.Presets)
	for i, preset := range m.Presets {
		preset.Version, preset.RoutesKeys = m.Version, m.RoutesKeys
		m.Presets[i] = preset.completed()
	}
	return m.Hush()
}

func (m Manifest) validatePresets(require requirement) {
	taken := []string{m.Name}
	for _, preset := range m.Presets {
		require(!slices.Contains(taken, preset.Name), "the name of the preset %q is taken", preset.Name)
		require(preset.Program != "" && !preset.Generic && len(preset.Presets)+len(preset.Aliases) == 0,
			"the preset %q needs a program, and may have neither presets nor aliases, nor be generic", preset.Name)
		taken = append(taken, preset.Name)
		preset.Version = m.Version
		preset.Presets = nil
		err := preset.Validate()
		require(err == nil, "preset %q: %w", preset.Name, err)
	}
}
