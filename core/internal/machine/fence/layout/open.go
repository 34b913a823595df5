package layout

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

// open widens the fence at path, and never narrows it. It does not follow a link
// that an agent could have made, and returns that link.
func (p *planner) open(path string, access fence.Access, why string) (planted string) {
	real, passed := p.follow(path)
	for _, l := range passed {
		if p.access(filepath.Dir(l.at)) == fence.Write || inAny(filepath.Dir(l.at), p.trees) || inAny(filepath.Dir(l.at), p.written) {
			if p.allows(real, access) {
				return ""
			}
			return l.at
		}
	}
	if access == fence.Write || !p.allows(real, access) {
		// A window in what hardening hides holds no more than that hardening does.
		window := access == fence.Read && p.ruleFor(real).Hardening
		p.add(fence.Rule{Path: real, Access: access, Why: why, Hardening: window})
	}
	return ""
}

// require opens what the process cannot do without.
func (p *planner) require(path string, access fence.Access, why string) {
	if planted := p.open(path, access, why); planted != "" {
		p.faults = append(p.faults, failure.New(failure.Sandboxed,
			"%s (%s) leads to %s by the link %s, which an agent could have made; remove the link, or grant its target", path, why, p.real(path), planted))
	}
}

// eachException calls do with the paths that the grant and the settings name.
func (p *planner) eachException(word string, of func(grant.Grant) []string, do func(path, why string)) {
	var direct, linked [][2]string
	for _, source := range []struct {
		grant.Grant
		why string
	}{{p.Grant, "the grant names it in " + word}, {p.Extra, "your settings name it in fence." + word}} {
		for _, path := range of(source.Grant) {
			if path = absolute(path, p.Workdir); p.real(path) == path {
				direct = append(direct, [2]string{path, source.why})
			} else {
				linked = append(linked, [2]string{path, source.why})
			}
		}
	}
	// A link is judged once it is known what else is writable.
	for _, exception := range append(direct, linked...) {
		do(exception[0], exception[1])
	}
}

func (p *planner) openWritable(scratch string) {
	if cli := p.CLI; cli != nil {
		if home := Home(cli.Home, p.Workdir); home != "" {
			p.require(home, fence.Write, "the home of "+cli.Name)
		}
		for _, entry := range cli.State {
			p.require(cli.locate(entry, p.Workdir), fence.Write, "the state of "+cli.Name)
		}
	}
	p.eachException("write", func(g grant.Grant) []string { return g.Write }, func(path, why string) {
		if real := p.real(path); !exists(real) && p.access(real) != fence.Write {
			p.Missing = append(p.Missing, path)
		}
		p.require(path, fence.Write, why)
		if rule := p.ruleFor(p.real(path)); rule.Path == p.real(path) && rule.Why == why {
			p.named[rule.Path] = true
		}
	})
	for _, pattern := range devices {
		found, _ := filepath.Glob(pattern)
		for _, device := range found {
			p.open(device, fence.Write, "an ordinary device")
		}
	}
	p.Policy.Scratch = filepath.Join(p.real(scratch), p.reach())
	if p.Scratch != "" {
		p.Policy.Scratch = p.real(p.Scratch)
	}
	p.add(fence.Rule{Path: p.Policy.Scratch, Access: fence.Write, Why: "the fence's scratch folder"})
}

// reach sums up what the process can get at. Only those with the same share
// caches, so that none can leave something for a wider one to run.
func (p *planner) reach() string {
	var cli string
	if p.CLI != nil {
		cli = p.CLI.Name
	}
	facts, _ := json.Marshal([]any{p.Grant, []byte(p.Workdir), cli, p.Git != nil}) // plain data
	return fmt.Sprintf("%.5x", sha256.Sum256(facts))
}

func (p *planner) openReadable(files string) {
	p.eachException("read", func(g grant.Grant) []string { return g.Read }, func(path, why string) { p.require(path, fence.Read, why) })
	for _, path := range systemPaths {
		if exists(path) {
			p.open(path, fence.Read, "every program needs it")
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && !fence.Within(p.home, p.real(dir)) && !p.inOriginal(p.real(dir)) {
			p.open(dir, fence.Read, "it is on PATH")
		}
	}
	if self, err := os.Executable(); err == nil {
		p.open(self, fence.Read, "hmz itself")
	}
	if p.Derived != "" && p.Grant.Local != grant.None {
		p.open(p.Derived, fence.Read, "the clones, scratch folders and worktrees of the workdir")
	}
	if files != "" {
		p.open(files, fence.Read, "the adapter's files for this session")
	}
	if cli := p.CLI; cli != nil {
		for _, entry := range cli.Reads {
			p.open(cli.locate(entry, p.Workdir), fence.Read, cli.Name+" must read it")
		}
		p.openProgram(cli.Program, cli.Name+" is installed there")
		if interpreter := interpreterOf(cli.Program); interpreter != "" && !p.untrusted(cli.Program) {
			p.openProgram(interpreter, "the interpreter of "+cli.Name+" is installed there")
		}
	}
}

// untrusted reports whether an agent could have written the file at path.
func (p *planner) untrusted(path string) bool { return inAny(p.real(path), p.trees) }

func (p *planner) openProgram(path, why string) {
	if path == "" || p.open(path, fence.Read, why) != "" || p.untrusted(path) {
		return
	}
	tree := installTree(p.real(path))
	if fence.Within(filepath.Join(p.home, ".local"), tree) || filepath.Dir(tree) == "/" {
		return // it lies among things that are not its own
	}
	if rule := p.ruleFor(tree); !rule.Hardening || rule.Path != tree {
		p.open(tree, fence.Read, why)
		p.programs = append(p.programs, tree)
	}
}

// installTree returns the folder that holds a program with its libraries.
func installTree(program string) string {
	if before, _, found := strings.Cut(program, "/node_modules/"); found {
		return before + "/node_modules"
	}
	dir := filepath.Dir(program)
	if filepath.Base(dir) == "bin" && isDir(filepath.Join(dir, "../lib")) {
		return filepath.Dir(dir)
	}
	return dir
}

// interpreterOf returns the program that a script's first line names, or "".
func interpreterOf(script string) string {
	line, _, _ := bytes.Cut(readStart(script, 256), []byte("\n"))
	command, isScript := strings.CutPrefix(string(line), "#!")
	for word := range strings.FieldsSeq(command) {
		if isScript && filepath.Base(word) != "env" && word[0] != '-' && !strings.Contains(word, "=") {
			path, _ := exec.LookPath(word)
			return path
		}
	}
	return ""
}
