package plugin

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Way is one way to make an account of a CLI: questions whose answers become
// its variables, the CLI's own sign-in, or both.
type Way struct {
	Name string `json:"name"`
	Help string `json:"help"`
	// Login is what follows the program's name to sign in. It runs on the user's
	// terminal, in the account's home.
	Login []string `json:"login,omitempty"`
	Asks  []Ask    `json:"asks,omitempty"`
	// Sets are variables with a fixed value.
	Sets map[string]string `json:"sets,omitempty"`
	// Args follow the adapter's own at each start of the CLI.
	Args []string `json:"args,omitempty"`
	// Stdin names an asked variable. Its answer is Login's input, and is not stored.
	Stdin string `json:"stdin,omitempty"`
}

// An Ask is a question whose answer becomes a variable.
type Ask struct {
	Variable string `json:"variable"`
	Prompt   string `json:"prompt"`
	Secret   bool   `json:"secret,omitempty"`
	Default  string `json:"default,omitempty"`
	Optional bool   `json:"optional,omitempty"` // with no answer, the variable stays unset
	// Formerly is the variable in which older accounts have the answer. The adapter still serves those.
	Formerly string `json:"formerly,omitempty"`
}

// AskKey returns the usual question for an API key, whose answer goes into variable.
func AskKey(variable string) Ask { return Ask{Variable: variable, Prompt: "API key", Secret: true} }

// A Key is a variable that holds a key for the manifest's Dialect.
type Key struct {
	Variable string `json:"variable"`
	Bearer   bool   `json:"bearer,omitempty"` // sent as Authorization, not as x-api-key
}

// A Recipe points the CLI at another vendor, or at a local server, that speaks
// the manifest's Dialect.
type Recipe struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Source says where the address and the models were read.
	Source string `json:"source"`
	// Verified says that the recipe was run against the vendor's live server.
	Verified bool `json:"verified"`

	// URL is the value of the manifest's Endpoint; the API is under URL + "/v1".
	// If it is empty, the user gives one.
	URL string `json:"url,omitempty"`
	// Key is the variable, one of the manifest's Keys, that takes the key.
	Key string `json:"key"`
	// Keyless says that the server works without a key.
	Keyless bool `json:"keyless,omitempty"`
	// Models are the server's, the default first. If there are none, the user names some.
	Models []string `json:"models,omitempty"`

	Sets            map[string]string `json:"sets,omitempty"`
	DisallowedTools []string          `json:"disallowed_tools,omitempty"`
	Caveats         []string          `json:"caveats,omitempty"`
}

// A Catalog says how to make the CLI list its models, without asking any of them.
type Catalog struct {
	Args  []string `json:"args"`
	Input string   `json:"input,omitempty"` // all of its standard input
	// Path leads to the names in the JSON that the CLI prints, by keys with dots
	// between. An array on the way stands for each of its items, and an object
	// at the end for its keys.
	Path string `json:"path"`
	// Pattern, for a CLI that prints no JSON, is a regular expression whose one group is a name.
	Pattern string `json:"pattern,omitempty"`
}

// TokensPlaceholder stands for the size in ContextSize.Args.
const TokensPlaceholder = "{tokens}"

// A ContextSize says how to tell a CLI how many tokens its model can hold, which it cannot know of a local one.
type ContextSize struct {
	Variable string   `json:"variable,omitempty"` // it takes the number
	Args     []string `json:"args,omitempty"`     // they follow the adapter's own, and one holds "{tokens}"
	// AnswerVariable takes the length of the longest answer, for a CLI that keeps Answer tokens of
	// the context free by default. The host sets it where that is too large a share.
	AnswerVariable string `json:"answer_variable,omitempty"`
	Answer         int    `json:"answer,omitempty"`
	// Least is the size below which the CLI has too little room to work.
	Least int `json:"least,omitempty"`
}

// CanTell reports whether the CLI can be told the size at all.
func (c ContextSize) CanTell() bool { return c.Variable != "" || len(c.Args) > 0 }

// Hush returns m with every variable that its ways, keys, clouds and
// endpoint use added to Hushed. [Serve] does this, so Hushed need list only the rest.
func (m Manifest) Hush() Manifest {
	names := slices.Concat(m.Hushed, []string{m.Endpoint}, m.EndpointAliases, slices.Collect(maps.Values(m.Moves)))
	for _, key := range m.Keys {
		names = append(names, key.Variable)
	}
	for _, way := range m.Ways {
		names = slices.AppendSeq(names, maps.Keys(way.Sets))
		for _, ask := range way.Asks {
			names = append(names, ask.Variable)
		}
	}
	for _, cloud := range m.Clouds {
		names = append(names, cloud.Switch, cloud.Region, cloud.Endpoint)
	}
	slices.Sort(names)
	m.Hushed = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	return m
}

// ValidVariable reports whether name can name an environment variable.
func ValidVariable(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}

// A Rival is a setting that would take requests past an [Endpoint], and that no
// argument or variable can switch off. The host refuses to start such a CLI.
type Rival struct {
	File    string `json:"file"`    // under Home
	Pattern string `json:"pattern"` // a regular expression that finds it there
	Setting string `json:"setting"` // what the user is told to remove
}

// CheckRivals reports the first of m's Rivals that is set in home.
func (m Manifest) CheckRivals(home string) error {
	for _, rival := range m.Rivals {
		file := filepath.Join(home, rival.File)
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if found, _ := regexp.Match(rival.Pattern, content); found { // Validate has compiled it
			return fmt.Errorf("%s in %s would send requests past hmz's gateway; remove it, or use an account with a home of its own", rival.Setting, file)
		}
	}
	return nil
}

func (r Rival) valid() bool {
	_, err := regexp.Compile(r.Pattern)
	return err == nil && fs.ValidPath(r.File) && r.Setting != ""
}
