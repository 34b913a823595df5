package mcp

import (
	"context"
	_ "embed" // for the skill
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
)

// Skill is the SKILL.md that teaches an agent to write, test and start flows.
//
//go:embed SKILL.md
var Skill string

// skillName is the name in Skill, which its folder must have too.
const skillName = "hmz-flows"

// A Client is one of the user's CLIs that can take the skill and the server.
type Client struct{ adapter.Listing }

// Clients returns the named CLIs, or with no name each that is installed and whose manifest has a client.
func Clients(ctx context.Context, workspace string, names []string) ([]Client, error) {
	listings, err := listAdapters(ctx, workspace)
	if err != nil {
		return nil, err
	}
	var clients []Client
	var known []string
	var faults []error
	for _, l := range listings {
		if l.Manifest.Client == nil {
			continue
		}
		known = append(known, l.Name)
		switch unusable := l.Usable(); {
		case slices.Contains(names, l.Name) && unusable != nil:
			faults = append(faults, unusable)
		case slices.Contains(names, l.Name), len(names) == 0 && unusable == nil:
			clients = append(clients, Client{l})
		}
	}
	const byHand = "for any other, register the command `hmz mcp` yourself, and save what `hmz mcp skill` prints"
	for _, name := range names {
		if !slices.Contains(known, name) {
			faults = append(faults, fmt.Errorf("hmz cannot set up %.80q, but only %s; %s", name, strings.Join(known, ", "), byHand))
		}
	}
	if len(names)+len(clients) == 0 {
		faults = append(faults, fmt.Errorf("none of the CLIs that hmz can set up is installed (%s); %s", strings.Join(known, ", "), byHand))
	}
	return clients, errors.Join(faults...)
}

// SkillPath returns where the CLI looks for the skill.
func (c Client) SkillPath(workspace string) (string, error) {
	root, rest, _ := strings.Cut(c.Manifest.Client.Skills, "/")
	base, err := os.UserHomeDir()
	if root == "home" {
		base = c.Home(workspace)
	}
	return filepath.Join(base, rest, skillName, "SKILL.md"), err
}

// WriteSkill puts the skill at path, over that of an earlier release.
func WriteSkill(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(Skill), 0o644)
}

// Registration returns the command that registers this hmz in the CLI.
// It passes on HUMANIZE_HOME if that is set. A server that is already called hmz is kept as it is.
func (c Client) Registration() ([]string, error) {
	self, err := lastingPath()
	if err != nil {
		return nil, err
	}
	argv := slices.Concat([]string{c.CLI.Path}, c.Manifest.Client.Add, []string{Name})
	if os.Getenv(paths.HomeVariable) != "" { // a CLI may give its servers only a few of the user's variables
		home, err := paths.Home()
		if err != nil {
			return nil, err
		}
		argv = append(argv, c.Manifest.Client.EnvFlag, paths.HomeVariable+"="+home)
	}
	return append(argv, "--", self, "mcp"), nil
}

// lastingPath returns the path of this program. It prefers a link on PATH, which outlasts a package manager's upgrade.
func lastingPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	onPath, err := exec.LookPath("hmz")
	if err != nil {
		return self, nil //nolint:nilerr // hmz need not be on PATH
	}
	own, ownErr := os.Stat(self)
	found, foundErr := os.Stat(onPath)
	if ownErr == nil && foundErr == nil && os.SameFile(own, found) {
		return onPath, nil
	}
	return self, nil
}

// IsRegistered reports whether the CLI has a server of hmz's name.
func (c Client) IsRegistered(ctx context.Context) bool {
	return runCLI(ctx, slices.Concat([]string{c.CLI.Path}, c.Manifest.Client.Get, []string{Name})) == nil
}

// Register has the CLI itself add the server to its settings.
func (c Client) Register(ctx context.Context) error {
	argv, err := c.Registration()
	if err != nil {
		return err
	}
	return runCLI(ctx, argv)
}

func runCLI(ctx context.Context, argv []string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = "/" // not the workspace, whose settings for the CLI an agent may have written
	cmd.WaitDelay = time.Second
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, oneLine(string(said)))
	}
	return nil
}
