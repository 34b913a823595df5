package layout

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/strip"
	"hmz.local/core/internal/machine/fence/toolhome"
)

const strippedWhy = "a key store: the fence shows these settings without their credentials"

// hideCredentials hides each file of a tool's settings that holds any. A copy without them takes its place later.
func (p *planner) hideCredentials() {
	for _, file := range p.tools.Files() {
		real := p.real(file.Path)
		switch {
		case file.OnlyKeys:
			p.add(fence.Rule{Path: real, Access: fence.Hidden, Why: "a key store", Hardening: true})
			p.settings = append(p.settings, settingsFile{File: file})
		case p.links[real].missing, p.Git != nil, p.inProject(real):
		default:
			content := readStart(real, maxConfig)
			stripped, ok := strip.Credentials(file.Path, content, p.isSet)
			clean := ok && len(content) < maxConfig && bytes.Equal(stripped, content)
			if !clean {
				p.add(fence.Rule{Path: real, Access: fence.Hidden, Why: strippedWhy, Hardening: true})
			}
			p.settings = append(p.settings, settingsFile{File: file, clean: clean, hasCopy: ok && !clean, copy: string(stripped)})
		}
	}
}

// A settingsFile is one of a tool's, as it was found.
type settingsFile struct {
	toolhome.File
	clean   bool // it holds no credential
	hasCopy bool
	copy    string
}

// inProject reports whether a file belongs to the work, as in a project of dotfiles. A stand-in there would pass for an edit.
func (p *planner) inProject(real string) bool {
	return slices.ContainsFunc(p.trees, func(tree string) bool { return fence.Within(real, tree) && !fence.Within(p.home, tree) })
}

func (p *planner) isSet(variable string) bool {
	return slices.ContainsFunc(p.Env, func(entry string) bool { return strings.HasPrefix(entry, variable+"=") })
}

// showSettings shows the settings of tools, or their copies, unless the user has opened the files themselves.
func (p *planner) showSettings() {
	for _, file := range p.settings {
		real := p.real(file.Path)
		if file.clean {
			p.show(file.Path, "a toolchain's settings")
			continue
		}
		rule := p.ruleFor(real)
		if p.links[real].missing || rule.Access != fence.Hidden && rule.From == "" {
			continue
		}
		p.Policy.Stripped = append(p.Policy.Stripped, file.File)
		around := p.ruleFor(filepath.Dir(real))
		if !file.hasCopy || rule.Why != strippedWhy || around.Access == fence.Hidden && !around.Listable {
			continue
		}
		// Some tools find the copy by its folder, under the name that it has in theirs.
		kept := p.keepFile(filepath.Join(filepath.Base(filepath.Dir(file.Path)), filepath.Base(file.Path)), file.copy)
		if fence.Probe().Namespaces {
			p.add(fence.Rule{Path: real, Access: fence.Read, From: kept, Why: strippedWhy, Hardening: true})
		} else {
			p.Policy.StandIns = append(p.Policy.StandIns, toolhome.StandIn{File: file.File, Copy: kept})
		}
	}
}

// keepFile returns the path at which content will be. A file never changes, since its folder is named after it.
func (p *planner) keepFile(name, content string) string {
	path := filepath.Join(p.filesDir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(content))), name)
	p.files[path] = content
	return path
}

func (p *Plan) writeFiles() error {
	for path, content := range p.files {
		if exists(path) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := atomicfile.Write(path, []byte(content), 0o700); err != nil {
			return err
		}
	}
	return nil
}
