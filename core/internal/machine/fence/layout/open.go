package layout

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/facts"
	"hmz.local/core/internal/machine/fence/safefile"
	"hmz.local/sdk/plugin/failure"
)

// open widens the fence at path, and never narrows it. If the path leads through a link that an agent
// could have made, open adds nothing, and returns that link.
func (p *planner) open(path string, access fence.Access, why string) (planted string) {
	real, passed := p.follow(path)
	for _, l := range passed {
		if p.access(filepath.Dir(l.at)) == fence.Write || fence.WithinAny(filepath.Dir(l.at), p.trees) || fence.WithinAny(filepath.Dir(l.at), p.written) {
			if p.allows(real, access) {
				return ""
			}
			return l.at
		}
	}
	if access == fence.Write || !p.allows(real, access) {
		// An opening inside a path that hardening hides is hardening too, since it can be enforced no better.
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
	type exception struct{ path, why string }
	var direct, linked []exception
	for _, source := range []struct {
		grant.Grant
		why string
	}{{p.Grant, "the grant names it in " + word}, {p.Extra, "your settings name it in fence." + word}} {
		for _, path := range of(source.Grant) {
			path = absolute(path, p.Workdir)
			if p.real(path) == path {
				direct = append(direct, exception{path, source.why})
			} else {
				linked = append(linked, exception{path, source.why})
			}
		}
	}
	// Paths through links go last, since whether a link can be trusted depends on what else is writable.
	for _, e := range append(direct, linked...) {
		do(e.path, e.why)
	}
}

// openWritable opens what the process may write beyond its levels: the CLI's state, the paths that are
// granted by name, devices and the scratch folder.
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
		if real := p.real(path); !p.disk.Exists(real) && p.access(real) != fence.Write {
			p.Missing = append(p.Missing, path)
		}
		p.require(path, fence.Write, why)
		if rule := p.ruleFor(p.real(path)); rule.Path == p.real(path) && rule.Why == why {
			p.named[rule.Path] = true
		}
	})
	for _, pattern := range devices {
		for _, device := range p.disk.Glob(pattern) {
			p.open(device, fence.Write, "an ordinary device")
		}
	}
	p.Policy.Scratch = filepath.Join(p.real(scratch), p.reachDigest())
	if p.Scratch != "" {
		p.Policy.Scratch = p.real(p.Scratch)
	}
	p.add(fence.Rule{Path: p.Policy.Scratch, Access: fence.Write, Why: "the fence's scratch folder"})
}

// reachDigest digests what the process can access. Only processes with the same digest share caches,
// so that none can leave something for a process with a wider grant to run.
func (p *planner) reachDigest() string {
	var cli string
	if p.CLI != nil {
		cli = p.CLI.Name
	}
	facts, _ := json.Marshal([]any{p.Grant, []byte(p.Workdir), cli, p.Git != nil}) // plain data cannot fail to marshal
	return fmt.Sprintf("%.5x", sha256.Sum256(facts))
}

// openReadable opens what the process may read beyond its levels: the paths that are granted by name,
// the system's files, hmz and the CLI.
func (p *planner) openReadable(files string) {
	p.eachException("read", func(g grant.Grant) []string { return g.Read }, func(path, why string) { p.require(path, fence.Read, why) })
	for _, path := range systemPaths {
		if p.disk.Exists(path) {
			p.open(path, fence.Read, "every program needs it")
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && !fence.Within(p.home, p.real(dir)) && !p.inOriginal(p.real(dir)) {
			p.open(dir, fence.Read, "it is on PATH")
		}
	}
	self := facts.Ask(p.disk, func() string {
		path, _ := os.Executable() // if this fails, so does whatever tries to start hmz
		return path
	})
	if self != "" {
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
func (p *planner) untrusted(path string) bool { return fence.WithinAny(p.real(path), p.trees) }

func (p *planner) openProgram(path, why string) {
	if path == "" || p.open(path, fence.Read, why) != "" || p.untrusted(path) {
		return
	}
	tree := installTree(p.real(path))
	if fence.Within(filepath.Join(p.home, ".local"), tree) || filepath.Dir(tree) == "/" {
		return // the folder is shared with other programs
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
	if filepath.Base(dir) == "bin" && safefile.IsDir(filepath.Join(dir, "../lib")) {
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

const maxBundle = 4 << 20

// certificateWords occur in the names of variables such as SSL_CERT_FILE, AWS_CA_BUNDLE and npm_config_cafile.
var certificateWords = []string{"CERT", "CA_BUNDLE", "CAINFO", "CAFILE", "CA_FILE", "SSL_ROOTS", "SSL_VERIFY"}

// showCertificates opens each file of certificates that a variable names, whatever hides it. Behind a
// company's proxy nothing can be reached without them, and they are not secret.
func (p *planner) showCertificates() {
	for _, variable := range slices.Concat(os.Environ(), p.Env) {
		name, path, _ := strings.Cut(variable, "=")
		if !filepath.IsAbs(path) || !namesCertificates(name) {
			continue
		}
		real := p.real(path)
		if p.access(real) != fence.Hidden || p.inOriginal(real) {
			continue
		}
		isUsers := os.Getenv(name) == path
		if isBundle(p.readStart(real, maxBundle), isUsers) {
			p.open(path, fence.Read, "it holds the certificates that "+name+" names")
		}
	}
}

func namesCertificates(variable string) bool {
	upper := strings.ToUpper(variable)
	return slices.ContainsFunc(certificateWords, func(word string) bool { return strings.Contains(upper, word) })
}

// isBundle reports whether a file has certificates and no private key. Other text is allowed only if hmz's own
// variables name the file. An agent can choose the variables of some commands, and could use that to read any file
// with a certificate in it.
func isBundle(content []byte, mayHaveText bool) bool {
	if !bytes.Contains(content, []byte("CERTIFICATE-----")) || bytes.Contains(content, []byte("PRIVATE KEY")) || len(content) >= maxBundle {
		return false
	}
	if mayHaveText {
		return true
	}
	certificate := regexp.MustCompile(`-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----`)
	return len(bytes.TrimSpace(certificate.ReplaceAll(content, nil))) == 0
}
