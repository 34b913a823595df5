package adapter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// A CLI is an adapter's program, as it was found.
type CLI struct {
	Path    string // "" if it is not installed
	Version string // "" if it does not say
	Err     error  // why it is missing or broken, a [*MisfitError] or an [*OldError]
	Hides   string // a note, if it is an added CLI with the name of an adapter

	Allowed version.Range // by the project's pin

	Added *settings.AddedCLI // nil unless the user added it
	Args  []string           // the rest of a preset's or an added CLI's command
}

var versionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d+\.\d+(\.\d+)?(-[0-9A-Za-z.-]+)?`)
})

// VersionIn finds the version in what a CLI has printed, or returns "".
func VersionIn(printed []byte) string { return string(versionPattern().Find(printed)) }

// findCLI takes the first program whose version the project allows.
func (f Finder) findCLI(ctx context.Context, l *Listing) {
	manifest := l.Manifest
	if l.Err != nil || manifest.Program == "" {
		return
	}
	allowed := f.Lock.Pins[l.Name].CLI
	defer func() { l.CLI.Allowed, l.CLI.Args = allowed, manifest.Args }()
	dirs := programDirs()
	if manifest.Program == filepath.Base(l.Path) {
		dirs = []string{filepath.Dir(l.Path)} // it is its own CLI, and no other build may stand in
	}
	var others []string
	for path := range executables(dirs, manifest.Program) {
		switch l.CLI = f.inspect(ctx, path, manifest); {
		case allowed.Holds(l.CLI.Version):
			return
		case l.CLI.Err != nil:
			others = append(others, l.CLI.Err.Error())
		default:
			others = append(others, path+" is version "+cmp.Or(l.CLI.Version, "unknown"))
		}
	}
	l.CLI = CLI{Err: failure.New(failure.Missing, "%s is not installed, or not on PATH%s", manifest.Program, installHint(manifest))}
	if len(allowed) > 0 {
		l.CLI.Err = f.misfit(l.Name, fmt.Sprintf("the CLI %s at version %s", manifest.Program, allowed), others...)
	}
}

// UseProgram has a listing run another build of its CLI, which the project's pin must allow too.
func (f Finder) UseProgram(ctx context.Context, l *Listing, path string) {
	added, args := l.CLI.Added, l.CLI.Args
	l.CLI = f.inspect(ctx, path, l.Manifest)
	l.CLI.Added, l.CLI.Args, l.CLI.Allowed = added, args, f.Lock.Pins[l.Name].CLI
	if allowed := f.Lock.Pins[l.Name].CLI; l.CLI.Err == nil && !allowed.Holds(l.CLI.Version) {
		l.CLI.Err = f.misfit(l.Name, fmt.Sprintf("the CLI %s at version %s", l.Manifest.Program, allowed), path+" is version "+cmp.Or(l.CLI.Version, "unknown"))
	}
}

func (f Finder) inspect(ctx context.Context, path string, manifest plugin.Manifest) CLI {
	found := CLI{Path: path}
	if len(manifest.VersionArgs) == 0 {
		return found
	}
	// A CLI may have updated itself past its package, so a pin or a refusal rests on its own word.
	if f.glance && len(f.Lock.Pins[manifest.Name].CLI) == 0 {
		if found.Version = packagedVersion(path); found.Version != "" && checkAge(found, manifest) == nil {
			return found
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	question := strings.Join(manifest.VersionArgs, " ")
	printed, err := cached(question, path, f.maxAge(), func() ([]byte, error) {
		return client.Query(ctx, os.Environ(), path, manifest.VersionArgs...)
	})
	found.Version = VersionIn(printed)
	if found.Err = checkAge(found, manifest); err != nil {
		found.Err = fmt.Errorf("%s is installed but broken: `%s %s` %w%s", manifest.Program, path, question, err, installHint(manifest))
	}
	return found
}

func findAdded(name string, added settings.AddedCLI) CLI {
	found := CLI{Args: added.Command[1:], Added: &added}
	dirs, program := programDirs(), added.Command[0]
	if rest, inHome := strings.CutPrefix(program, "~/"); inHome {
		home, _ := os.UserHomeDir() // without one, the program is just not found
		dirs, program = []string{home + "/"}, rest
	} else if filepath.IsAbs(program) {
		dirs = []string{"/"}
	}
	for found.Path = range executables(dirs, program) {
		return found
	}
	found.Err = failure.New(failure.Missing, "%s is not installed, or not on PATH; install it, or mend clis.%s in the settings", added.Command[0], name)
	return found
}

// TextCommand returns the arguments of an added CLI that takes a prompt and prints an
// answer, or nil for any other CLI. Such a CLI remembers nothing from turn to turn.
func (l Listing) TextCommand() *plugin.TextCommand {
	if l.CLI.Added == nil {
		return nil
	}
	return l.CLI.Added.Text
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

func installHint(manifest plugin.Manifest) string {
	if manifest.Install == "" {
		return ""
	}
	return "; install it with: " + manifest.Install
}

// Home returns the folder where the CLI keeps its state, or "" if it has none.
func (l Listing) Home(workdir string) string { return layout.Home(l.Manifest.Home, workdir) }
