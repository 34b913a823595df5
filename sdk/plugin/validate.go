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
