// Package skill reads skills: folders of instructions for an agent, each with a SKILL.md.
package skill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/core/internal/fsutil/tree"
)

// Folder holds the skills of a flow or a repository.
const Folder = "skills"

const (
	entryFile = "SKILL.md"
	maxSize   = 16 << 20
)

// A Skill is a folder as it was when it was read, so no later edit changes a run.
type Skill struct {
	Name, Description string
	Files             []tree.File
}

// Names lists the skills under root's skills folder.
func Names(root string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(root, Folder)) // Read says what is wrong with one that is wanted
	for _, entry := range entries {
		if _, err := os.Lstat(filepath.Join(root, Folder, entry.Name(), entryFile)); err == nil && paths.IsName(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Read reads skills/<name> under root.
func Read(root, name string) (*Skill, error) {
	s := &Skill{Name: name}
	dir, err := tree.Within(root, filepath.Join(Folder, name))
	if err == nil {
		s.Files, err = tree.Read(dir, maxSize)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("skill %s: %w", name, err)
	}
	entry := slices.IndexFunc(s.Files, func(f tree.File) bool { return f.Path == entryFile })
	if entry < 0 {
		hint := cmp.Or(suggest.Hint(name, Names(root)), "write it")
		return nil, fmt.Errorf("there is no %s; %s", filepath.Join(Folder, name, entryFile), hint)
	}
	// A CLI would miss the front matter behind a byte order mark.
	text, err := textfile.ReadFrom(bytes.NewReader(s.Files[entry].Data), filepath.Join(dir, entryFile), maxSize)
	if err != nil {
		return nil, err
	}
	s.Files[entry].Data = text
	s.Description = describe(string(text))
	return s, nil
}

// describe returns the front matter's description, on one line.
func describe(text string) string {
	first, rest, _ := strings.Cut(text, "\n")
	matter, _, closed := strings.Cut("\n"+rest, "\n---")
	if strings.TrimSpace(first) != "---" || !closed {
		return ""
	}
	var front struct{ Description string }
	if yaml.Unmarshal([]byte(matter), &front) != nil {
		// A colon in the description is not valid YAML, but the CLIs accept it.
		_, line, _ := strings.Cut(matter, "\ndescription:")
		front.Description, _, _ = strings.Cut(line, "\n")
	}
	return fmt.Sprintf("%.1024s", strings.Join(strings.Fields(front.Description), " "))
}
