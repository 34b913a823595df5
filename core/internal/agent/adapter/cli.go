package adapter

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/mod/semver"

	"hmz.local/core/internal/agent/adapter/program"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A CLI is an adapter's program, as it was found.
type CLI struct {
	Path    string // "" if it is not installed
	Version string // "" if it does not say
	Err     error  // why it is missing or broken, a [*program.MisfitError] or an [*OldError]
	Hides   string // a note for the user, if this is an added CLI with the name of an adapter

	Allowed version.Range // the versions that the project's pin allows

	Added *settings.AddedCLI // nil unless the user added it
	Args  []string           // the rest of a preset's or an added CLI's command
}

// programDirs adds to program.Dirs the folders where installers put a CLI, which the PATH of a
// cron job or a service often lacks.
func programDirs() []string {
	dirs := program.Dirs()
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(home, ".local", "bin"))
	}
	return append(dirs, "/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin")
}

func findAdded(name string, added settings.AddedCLI) CLI {
	found := CLI{Args: added.Command[1:], Added: &added}
	dirs, file := programDirs(), added.Command[0]
	if rest, inHome := strings.CutPrefix(file, "~/"); inHome {
		home, _ := os.UserHomeDir() // without one, the program is just not found
		dirs = []string{home + "/"}
		file = rest
	} else if filepath.IsAbs(file) {
		dirs = []string{"/"}
	}
	for found.Path = range program.Executables(dirs, file) {
		return found
	}
	found.Err = failure.New(failure.Missing, "%s is not installed, or not on PATH; install it, or mend clis.%s in the settings", added.Command[0], name)
	return found
}

func installHint(manifest plugin.Manifest) string {
	if manifest.Install == "" {
		return ""
	}
	return "; install it with: " + manifest.Install
}

var versionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d+\.\d+(\.\d+)?(-[0-9A-Za-z.-]+)?`)
})

// VersionIn finds the version in what a CLI has printed, or returns "".
func VersionIn(printed []byte) string { return string(versionPattern().Find(printed)) }

// packagedVersion returns the version of the npm package that installed the
// program at path, or "". Starting such a program only to ask can take seconds.
func packagedVersion(path string) string {
	program, _ := filepath.EvalSymlinks(path) // on failure the loop finds no package
	for dir := filepath.Dir(program); strings.Contains(dir, "/node_modules/"); dir = filepath.Dir(dir) {
		var described struct {
			Version string
			Bin     map[string]string
		}
		content, _ := os.ReadFile(filepath.Join(dir, "package.json"))
		if json.Unmarshal(content, &described) == nil && described.Bin[filepath.Base(path)] != "" {
			return VersionIn([]byte(described.Version))
		}
	}
	return ""
}

// An OldError says that a CLI is older than its adapter can drive. Its kind is [failure.Missing].
type OldError struct{ error }

func (e *OldError) Unwrap() error { return e.error }

// checkAge refuses a CLI that is older than the manifest allows. One that names no version passes.
func checkAge(found CLI, manifest plugin.Manifest) error {
	if found.Version == "" || manifest.Least == "" || !older(found.Version, manifest.Least) {
		return nil
	}
	advice := "update it"
	if manifest.Install != "" {
		advice += " with: " + manifest.Install
	}
	return &OldError{failure.New(failure.Missing, "%s is too old: %s is version %s, and hmz needs %s or later; %s",
		manifest.Program, found.Path, found.Version, manifest.Least, advice)}
}

// older compares versions, and also dates such as 2026.01.09-4f2a, which are not
// SemVer. What follows a hyphen counts only if both have such a part.
func older(version, least string) bool {
	have, haveTail := numbers(version)
	want, wantTail := numbers(least)
	tails := 0
	if haveTail != "" && wantTail != "" {
		tails = semver.Compare("v0.0.0-"+haveTail, "v0.0.0-"+wantTail)
	}
	return cmp.Or(slices.Compare(have[:], want[:]), tails) < 0
}

func numbers(version string) (parts [3]int, tail string) {
	head, tail, _ := strings.Cut(version, "-")
	for i, part := range strings.SplitN(head, ".", len(parts)) {
		parts[i], _ = strconv.Atoi(part)
	}
	return parts, tail
}

// narrowToText reduces a generic adapter's manifest to what a CLI that only prints an
// answer can do, so that a role which needs more is refused before the run starts.
// The CLI can resume because hmz itself keeps the conversation.
func narrowToText(manifest plugin.Manifest, command plugin.TextCommand) plugin.Manifest {
	manifest.Description = "a CLI that takes a prompt and prints an answer"
	manifest.Capabilities = []plugin.Capability{plugin.CanResume}
	manifest.Presets = nil
	if !command.Has(plugin.EffortPlaceholder) {
		manifest.Efforts = nil
	}
	return manifest
}
