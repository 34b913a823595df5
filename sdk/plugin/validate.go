package plugin

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// SessionPlaceholder stands for a conversation's id in Manifest.Sessions.
const SessionPlaceholder = "{id}"

// A requirement notes a fault unless ok.
type requirement func(ok bool, format string, args ...any)

// Validate reports every fault that would make a host misread m.
func (m Manifest) Validate() error {
	var faults []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	for _, name := range append([]string{m.Name}, m.Aliases...) {
		require(ValidName(name), "name %q must be lower-case letters, digits, - and _, starting with a letter", name)
	}
	require(m.Version != "", "version is empty")
	require(!strings.Contains(m.Program, "/"), "program %q must be a bare name, to be sought on PATH", m.Program)
	require(m.Home == Home{} || strings.HasPrefix(m.Home.Default, "~/"), "home's default %q must start with ~/", m.Home.Default)
	require(len(m.Sessions) == 0 || m.Home != Home{}, "sessions need a home")
	for _, pattern := range m.Sessions {
		_, err := path.Match(pattern, "")
		require(err == nil && fs.ValidPath(pattern) && strings.Contains(pattern, SessionPlaceholder),
			"session pattern %q must be a glob under the home that holds %s", pattern, SessionPlaceholder)
	}
	paths := slices.Concat(m.Credentials, m.State, m.Config, m.SharedConfig, m.Restores, m.Reads)
	for _, file := range m.Restores {
		holdsIt := func(folder string) bool { return strings.HasPrefix(file, folder+"/") }
		require(slices.ContainsFunc(m.Config, holdsIt), "restored file %q must lie in a folder of config", file)
	}
	for _, cloud := range m.Clouds {
		require(cloud.Switch != "", "a cloud has no switch variable")
		require(cloud.Region != "" || !strings.Contains(strings.Join(cloud.Hosts, " "), regionPlaceholder),
			"the hosts of the cloud %s hold %s, so it needs a region variable", cloud.Switch, regionPlaceholder)
		paths = append(paths, cloud.Reads...)
	}
	for _, entry := range paths {
		base, rest, _ := strings.Cut(entry, "/")
		require(slices.Contains([]string{"home", "user", "config", "work"}, base) && fs.ValidPath(rest) && rest != ".",
			"path %q must name a file or folder under home/, user/, config/ or work/", entry)
		require(base != "home" || m.Home != Home{}, "path %q needs a home", entry)
	}
	_, err := regexp.Compile(m.Shell.Omit)
	require(err == nil, "what the shell omits, %q, must be a regular expression", m.Shell.Omit)
	if m.Shell.Report != "" {
		report, err := regexp.Compile(m.Shell.Report)
		require(err == nil && report.NumSubexp() == 1, "the shell's report %q must be a regular expression with one group", m.Shell.Report)
	}
	m.validateToolFence(require)
	m.validateInteractive(require)
	m.validateClient(require)
	m.validateAccounts(require)
	m.validatePresets(require)
	return errors.Join(faults...)
}

// SessionPatterns returns patterns with id filled in. It returns none for an id
// that could match the files of other conversations.
func SessionPatterns(patterns []string, id string) (filled []string) {
	if len(id) < 8 || strings.ContainsAny(id, `/\*?[]`) {
		return nil
	}
	for _, pattern := range patterns {
		filled = append(filled, strings.ReplaceAll(pattern, SessionPlaceholder, id))
	}
	return filled
}

// ValidName reports whether name can name an adapter.
func ValidName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789-_") == ""
}

func (m Manifest) validateAccounts(require requirement) {
	for _, name := range m.Hush().Hushed {
		require(ValidVariable(name), "%q cannot name a variable", name)
	}
	require(len(m.Keys) == 0 || m.Dialect != "" && m.Endpoint != "", "keys need a dialect and an endpoint variable")
	require(len(m.EndpointAliases) == 0 || m.Endpoint != "", "an endpoint's aliases need an endpoint variable")
	require(m.DefaultURL == "" || validURL(m.DefaultURL), "the default URL %q must be http(s), with no password, query or /v1", m.DefaultURL)
	require(len(m.Catalog.Args) == 0 || m.Catalog.Path != "" || m.Catalog.Pattern != "", "the catalog has no path")
	if m.Catalog.Pattern != "" {
		pattern, err := regexp.Compile(m.Catalog.Pattern)
		require(err == nil && pattern.NumSubexp() == 1, "the catalog's pattern must be a regular expression with one group")
	}
	for _, name := range m.Surveyed {
		require(ValidVariable(strings.TrimSuffix(name, "*")), "%q cannot name a variable", name)
	}
	for _, name := range []string{m.Context.Variable, m.Context.AnswerVariable} {
		require(name == "" || ValidVariable(name), "%q cannot name a variable", name)
	}
	require(len(m.Context.Args) == 0 || strings.Contains(strings.Join(m.Context.Args, " "), TokensPlaceholder),
		"the context's arguments must hold %s", TokensPlaceholder)
	for _, shared := range m.Shared {
		require(fs.ValidPath(shared) && shared != "." && m.Home != Home{}, "shared %q must name a file or folder under the home", shared)
	}
	for entry := range m.Moves {
		require(slices.Contains(m.Credentials, entry) && !strings.HasPrefix(entry, "home/"),
			"moved %q must be one of the credentials, outside the home", entry)
	}
	for entry := range m.Seeds {
		require(slices.Contains(m.Config, entry) && strings.HasPrefix(entry, "home/"), "seed %q must be an entry of config, under home/", entry)
	}
	for _, rival := range m.Rivals {
		require(rival.valid(), "rival %q needs a file under the home, a regular expression and a name", rival.File)
	}

	named := map[string]bool{}
	name := func(kind, name string) {
		require(ValidName(name) && !named[name], "%s %q needs a name of its own: lower-case letters, digits, - and _", kind, name)
		named[name] = true
	}
	for _, way := range m.Ways {
		name("way", way.Name)
		way.validate(require)
	}
	for _, recipe := range m.Recipes {
		name("recipe", recipe.Name)
		for variable := range recipe.Sets {
			require(ValidVariable(variable), "%q cannot name a variable", variable)
		}
		require(recipe.Source != "", "recipe %s names no source", recipe.Name)
		require(recipe.URL == "" || validURL(recipe.URL), "the URL of recipe %s must be http(s), with no password, query or /v1", recipe.Name)
		require(slices.ContainsFunc(m.Keys, func(key Key) bool { return key.Variable == recipe.Key }),
			"the key of recipe %s must be one of the keys", recipe.Name)
	}
}

func (w Way) validate(require requirement) {
	require(len(w.Login)+len(w.Asks)+len(w.Sets)+len(w.Args) > 0, "way %s does nothing", w.Name)
	piped := w.Stdin == ""
	for _, ask := range w.Asks {
		require(ask.Variable != "" && ask.Prompt != "", "a question of way %s needs a variable and a prompt", w.Name)
		require(!ask.Secret || ask.Default == "", "way %s gives the secret %s a default", w.Name, ask.Variable)
		piped = piped || ask.Variable == w.Stdin && len(w.Login) > 0
	}
	require(piped, "the stdin of way %s must be a variable that it asks, and needs a login", w.Name)
}

func validURL(address string) bool {
	scheme, rest, _ := strings.Cut(address, "://")
	return (scheme == "http" || scheme == "https") && rest != "" && rest[0] != '/' && !strings.ContainsAny(rest, "@?# ") &&
		!strings.HasSuffix(rest, "/") && !strings.HasSuffix(rest, "/v1")
}
