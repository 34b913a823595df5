package plugin

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// KeysCommand is the argument with which an adapter reads a [Survey] from its
// standard input and prints a [KeyUse], both as JSON.
const KeysCommand = "keys"

// A Survey is what the host knows of a CLI that it is about to start.
type Survey struct {
	Name    string `json:"name"` // as in [Spec]
	Model   string `json:"model,omitempty"`
	Workdir string `json:"workdir"`
	Home    string `json:"home"`
	// Account is what [Spec.HasAccount] will say, and Variables is [Spec.Variables].
	Account   bool     `json:"account,omitempty"`
	Variables []string `json:"variables,omitempty"`
	// Args are the account's own, as its [Way] gave them.
	Args []string `json:"args,omitempty"`
	// Direct says that the user wants no gateway, so that the host will open no [Route].
	Direct bool `json:"direct,omitempty"`
	// Trusted says that the user trusts the project. Only then may its settings add to a [Reach].
	Trusted bool `json:"trusted,omitempty"`
	// Named are the variables that the user has given to the run by name.
	Named []string `json:"named,omitempty"`
	// Env has each variable that is not empty. One that is no secret has its own value if the
	// manifest hushes or surveys it, or if it is HOME, XDG_* or *_BASE_URL. Any other has the value "${NAME}".
	Env map[string]string `json:"env"`
	// Written are the keys in the CLI's own settings and sign-ins, except those of MCP servers. It is empty where no fence could show the CLI a copy without them.
	Written []WrittenKey `json:"written,omitempty"`
	// Settings has the texts in those files that are no secrets, by names such as "model.name". It is empty if Written is.
	Settings map[string]string `json:"settings,omitempty"`
}

// Set returns those of the variables that are not empty.
func (s Survey) Set(variables ...string) []string {
	return slices.DeleteFunc(slices.Clone(variables), func(name string) bool { return s.Env[name] == "" })
}

// InHome returns the paths of files in the CLI's home.
func (s Survey) InHome(names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(s.Home, name))
	}
	return paths
}

// A KeyUse says what a CLI would do with the keys among its variables.
type KeyUse struct {
	// Routes are the servers that the gateway can stand in front of.
	Routes []Route `json:"routes,omitempty"`
	// Held are the variables that the CLI needs as they are. The run says that its agent can read them.
	Held []string `json:"held,omitempty"`
	// Unused are the variables that it would not use, and so does not get.
	Unused []string `json:"unused,omitempty"`
	// Spare are those of [Survey.Written] that the turn can do without, such as another provider's. If no route has one,
	// the CLI gets a placeholder for it. If no route has a key that is not spare, the host refuses to start the CLI.
	Spare []WrittenKey `json:"spare,omitempty"`
	// Network outranks the CLI's variables for its way out: HTTPS_PROXY, HTTP_PROXY,
	// NO_PROXY, NODE_EXTRA_CA_CERTS and NODE_TLS_REJECT_UNAUTHORIZED.
	Network map[string]string `json:"network,omitempty"`
	// Refusal, unless "", stops the run. It names the cause and the next step.
	Refusal string `json:"refusal,omitempty"`

	// Payer is for a manifest with NamesPayer.
	Payer Payer `json:"payer,omitzero"`
	// Declined gives, for a variable, the endings of the keys that the user has turned down in the
	// CLI. If the variable holds such a key, the host withholds it, says so, and asks again.
	Declined map[string][]string `json:"declined,omitempty"`
	// Reach is what the CLI's own fence must open for the provider that it would use.
	Reach Reach `json:"reach,omitzero"`
	// Notes are for the user, at the run's start.
	Notes []string `json:"notes,omitempty"`
}

// A Route is a server to which a CLI would send keys from its variables. The host
// puts throwaway tokens in those variables, and the gateway swaps them back. All
// else about the CLI stays as the user has it.
type Route struct {
	Name string `json:"name"` // its key in [Spec.Routes]
	// URL is the base to which the CLI adds its paths. The host fills in each "${NAME}".
	URL string `json:"url"`
	// Keys are the variables whose values go in the usual headers, such as Authorization.
	Keys []string `json:"keys,omitempty"`
	// Headers gives the variable for each other header.
	Headers map[string]string `json:"headers,omitempty"`
	// HeaderLines is a variable that holds `Name: value` lines.
	HeaderLines string `json:"header_lines,omitempty"`
	// Variable, unless "", is given the address that stands for URL.
	Variable string `json:"variable,omitempty"`
	// Written are those of [Survey.Written] that the CLI sends there. Without Keys, the first one's token is that of the endpoint.
	Written []WrittenKey `json:"written,omitempty"`
	// InFile has the host put the gateway's address in the place of URL, in the files of Written. [Spec.Routes] then lacks the route.
	InFile bool `json:"in_file,omitempty"`

	// CommandsSource is a variable that names a script, which the CLI's shell reads before each
	// command. With it the host may leave URL as it is, and make the gateway the CLI's proxy by
	// https_proxy and NODE_EXTRA_CA_CERTS. [Spec.Routes] then lacks the route.
	CommandsSource string `json:"commands_source,omitempty"`
	// Services are the starts of other paths under URL that the CLI sends its key to. They must cost nothing.
	Services []string `json:"services,omitempty"`
}

// WithKeys has the host ask which keys of the user's the CLI would use, and where. Those
// then stay in the gateway, although no account is named. The function may read the CLI's
// settings, and must return no key that it finds there.
func WithKeys(use func(Survey) KeyUse) Option {
	return func(s *server) { s.keys = use }
}

// RouteByVariable is the [KeyUse] of a CLI whose key and server only its manifest's variables
// choose. fallback is its base while the manifest's Endpoint is empty, or "" if it has none.
func (m Manifest) RouteByVariable(s Survey, fallback string) KeyUse {
	use := m.GoDirect()
	route := Route{Name: m.Name, URL: cmp.Or(s.Env[m.Endpoint], fallback), Keys: s.Set(m.KeyVariables()...), Variable: m.Endpoint}
	if route.URL != "" && len(route.Keys) > 0 {
		use.Routes = []Route{route}
	}
	return use
}

// GoDirect is the [KeyUse] of a CLI that holds every key that it knows. If the caller adds a route, that route's keys go to the
// gateway all the same.
func (m Manifest) GoDirect() KeyUse { return KeyUse{Held: m.Hush().Hushed} }

// KeyVariables returns the names of Keys.
func (m Manifest) KeyVariables() (names []string) {
	for _, key := range m.Keys {
		names = append(names, key.Variable)
	}
	return names
}

// AtVendor reports whether e leads to the manifest's DefaultURL. A CLI may do more there than at any other server.
func (m Manifest) AtVendor(e Endpoint) bool {
	vendor, err := url.Parse(m.DefaultURL)
	return err == nil && e.Host != "" && strings.EqualFold(e.Host, vendor.Host)
}

// AWSKeys are the variables with which a CLI signs requests to Amazon's servers. The gateway cannot do that for it.
var AWSKeys = []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"}

// ReadSettings reads a CLI's file for a [Survey]. It does not wait for a pipe, which a repository could have in its place.
func ReadSettings(file string) ([]byte, error) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, os.ErrInvalid)
	}
	return os.ReadFile(file)
}

// SettingsMatch reports whether any of the files holds a regular expression.
func SettingsMatch(pattern string, files ...string) bool {
	wanted := regexp.MustCompile(pattern)
	return slices.ContainsFunc(files, func(file string) bool {
		content, _ := ReadSettings(file) // most are missing
		return wanted.Match(content)
	})
}

func answerSurvey(use func(Survey) KeyUse, in io.Reader, out io.Writer) error {
	var survey Survey
	if err := json.NewDecoder(in).Decode(&survey); err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(use(survey))
}

// A Payer is the sign-in or the key that a CLI would spend.
type Payer struct {
	// Words name it to the user, as in "the key in SOME_API_KEY". They hold no secret.
	Words string `json:"words,omitempty"`
	// SignedOut says that the CLI has none. It must be certain: a sign-in in a keychain cannot be seen.
	SignedOut bool `json:"signed_out,omitempty"`
}

// KeyIn names the key in a variable or a file.
func KeyIn(source string) Payer { return Payer{Words: "the key in " + source} }

// NoKey is the payer at a server that gets no credential.
var NoKey = Payer{Words: "no key"}

// At adds the server that gets p, unless that is the manifest's own or the address is no URL.
func (p Payer) At(m Manifest, address string) Payer {
	host := HostIn(address)
	if !p.SignedOut && host != "" && !m.AtVendor(Endpoint{Host: host}) {
		p.Words += " at " + host
	}
	return p
}

// Shown returns a file's path as the user would write it.
func (s Survey) Shown(file string) string {
	if rest, err := filepath.Rel(s.Env["HOME"], file); err == nil && filepath.IsLocal(rest) {
		return "~/" + rest
	}
	return file
}

// Surveys reports whether a variable is among Surveyed.
func (m Manifest) Surveys(variable string) bool {
	for _, name := range m.Surveyed {
		start, open := strings.CutSuffix(name, "*")
		if name == variable || open && strings.HasPrefix(variable, start) {
			return true
		}
	}
	return false
}

// A Vendor is a provider that many CLIs know, and whose API the gateway can meter.
type Vendor struct {
	Name string   // as those CLIs call it
	URL  string   // with the API's version
	Keys []string // the variables from which they take its key
	// Moved is the variable with which some of them take another URL for it.
	Moved string
}

// Vendors returns every [Vendor] that hmz knows.
func Vendors() []Vendor {
	return []Vendor{
		{"anthropic", "https://api.anthropic.com/v1", []string{"ANTHROPIC_API_KEY"}, "ANTHROPIC_BASE_URL"},
		{"openai", "https://api.openai.com/v1", []string{"OPENAI_API_KEY"}, "OPENAI_BASE_URL"},
		{"google", "https://generativelanguage.googleapis.com/v1beta", []string{"GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"}, "GOOGLE_GEMINI_BASE_URL"},
		{"xai", "https://api.x.ai/v1", []string{"XAI_API_KEY"}, "XAI_BASE_URL"},
		{"openrouter", "https://openrouter.ai/api/v1", []string{"OPENROUTER_API_KEY"}, "OPENROUTER_BASE_URL"},
		{"deepseek", "https://api.deepseek.com", []string{"DEEPSEEK_API_KEY"}, "DEEPSEEK_BASE_URL"},
		{"groq", "https://api.groq.com/openai/v1", []string{"GROQ_API_KEY"}, "GROQ_BASE_URL"},
		{"mistral", "https://api.mistral.ai/v1", []string{"MISTRAL_API_KEY"}, "MISTRAL_BASE_URL"},
	}
}
