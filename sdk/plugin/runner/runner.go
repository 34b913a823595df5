package runner

// Prefix begins the name of every runner's program.
const Prefix = "hmz-runner-"

// Protocol is the version of this contract. hmz refuses a runner that speaks another.
const Protocol = 1

// How a runner's flows are resumed.
const (
	// Replay is for flows that ask for the same things whenever they get the same answers. They are run in lock step (see
	// [Idle]), and always in a read-only, offline fence.
	Replay = "replay"
	// Restart is for flows that use clocks and files freely. They start again from the top, with the state that they saved.
	Restart = "restart"
)

// A Manifest says which flows a runner runs.
type Manifest struct {
	Name     string `json:"name"`     // what follows [Prefix]
	Language string `json:"language"` // as people write it, such as "JavaScript"
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
	Resume   string `json:"resume"` // [Replay] or [Restart]

	Extension string `json:"extension"`       // of a flow's file, with its dot
	Entry     string `json:"entry,omitempty"` // the file that makes a folder a flow
	// Folders are searched for flows after all of hmz's own. Each is relative to the workspace, or starts with "~/".
	Folders []string `json:"folders,omitempty"`
	// Reads are more paths of that form, or absolute ones, that the runner must be able to read in its fence.
	Reads []string `json:"reads,omitempty"`
	// Variables names those of the user's variables that the runner gets, besides PATH, HOME, TMPDIR, LANG and TZ.
	// Before hmz starts the runner, it asks for the manifest again with them set, so Reads may depend on them.
	Variables []string `json:"variables,omitempty"`
}

// A Description is what one file declares, or why it cannot be run. describe runs read-only and offline, for 30 seconds at most.
type Description struct {
	Flows    []Flow   `json:"flows,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Error    *Error   `json:"error,omitempty"`
	// Files are all that the description depends on besides the file itself. hmz describes it again when one has changed.
	Files []string `json:"files,omitempty"`
}

// A Flow declares one flow. Its fields mean what the arguments of Starlark's flow() do, and hmz checks them alike.
// It cannot declare trusted commands, sidecars or the forge.
type Flow struct {
	Name        string  `json:"name"`
	Description string  `json:"description,omitempty"`
	Doc         string  `json:"doc,omitempty"`
	Task        string  `json:"task"` // "required", "optional" or "none"
	Hidden      bool    `json:"hidden,omitempty"`
	Endless     bool    `json:"endless,omitempty"`
	KeepsState  bool    `json:"keeps_state,omitempty"` // a [Restart] flow saves state, and so can be resumed
	Agents      []Role  `json:"agents,omitempty"`
	Envs        []Role  `json:"envs,omitempty"`
	Params      []Param `json:"params,omitempty"`
	// Workspace has the arguments of env() for the workspace.
	Workspace map[string]any `json:"workspace,omitempty"`
}

// A Role is one entry of a flow's agents or envs.
type Role struct {
	Name string `json:"name"`
	// Args are the arguments of Starlark's agent() or env(), such as {"local": "read", "needs": ["fork"]}.
	Args map[string]any `json:"args,omitempty"`
}

// A Param is one entry of a flow's params.
type Param struct {
	Name string `json:"name"`
	// Type names one of Starlark's param functions, such as "int", or is "json" for any JSON value.
	Type string `json:"type"`
	// Args are that function's arguments, such as {"default": 3, "min": 1}. Without "default", the param is required.
	Args map[string]any `json:"args,omitempty"`
}
