package plugin

import (
	"slices"
	"strings"
)

// The placeholders of an [Interactive], beside [SessionPlaceholder] and [ModelPlaceholder].
// None stands for a key, so that no key can be in an argument.
const (
	DirPlaceholder      = "{dir}"      // the folder that the CLI starts in
	NotePlaceholder     = "{note}"     // a few plain sentences for the model
	URLPlaceholder      = "{url}"      // the model's server; the API is under {url}/v1
	VariablePlaceholder = "{variable}" // the name of the variable that has the key
)

// Interactive says how a person opens the CLI's own interface on a conversation, for
// `hmz epic open`. The CLI then runs with no fence and no adapter.
type Interactive struct {
	// Args open the conversation {id} in the folder {dir}. They must leave the CLI
	// asking for permission, even if the conversation began without that.
	Args []string `json:"args"`
	// Model chooses {model}, if the role named one.
	Model []string `json:"model,omitempty"`
	// Note tells the model {note}, if it will not find its files where it last saw them.
	Note []string `json:"note,omitempty"`

	// SignIn is added under an account that names no server.
	SignIn Addition `json:"sign_in,omitzero"`
	// Server is added under an account that names one. The host has put {url} in the manifest's
	// Endpoint. If Server is nil, the conversations of such accounts cannot be opened.
	Server *Addition `json:"server,omitempty"`
	// Key follows Server if the server takes a key. The host has put that, or
	// a token for it, in {variable}, which is one of the manifest's Keys.
	Key Addition `json:"key,omitzero"`
}

// An Addition is more arguments and variables for a CLI. Both may hold placeholders.
type Addition struct {
	Args []string          `json:"args,omitempty"`
	Env  map[string]string `json:"env,omitempty"`
}

func (m Manifest) validateInteractive(require requirement) {
	i := m.Interactive
	if i == nil {
		return
	}
	holds := func(args []string, placeholder string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, placeholder) })
	}
	require(holds(i.Args, SessionPlaceholder), "the interactive arguments must hold %s", SessionPlaceholder)
	require(len(i.Model) == 0 || holds(i.Model, ModelPlaceholder), "the interactive model must hold %s", ModelPlaceholder)
	require(len(i.Note) == 0 || holds(i.Note, NotePlaceholder), "the interactive note must hold %s", NotePlaceholder)
	require(i.Server == nil || len(m.Keys) > 0, "an interactive server needs keys")
	for _, addition := range []*Addition{&i.SignIn, i.Server, &i.Key} {
		if addition == nil {
			continue
		}
		for name := range addition.Env {
			require(ValidVariable(name), "%q cannot name a variable", name)
		}
	}
}
