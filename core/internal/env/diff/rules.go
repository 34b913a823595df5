package diff

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/watch"
)

// rules are the files, beside those under a folder, that decide which files of that folder git takes.
// Attributes are not among them, since git does not read an unchanged file again for their sake.
type rules struct {
	watch.Files
	index      string // the path of the repository's index
	foldsNames bool   // git may spell a path otherwise than the disk does
}

// findRules reads what the steps findPlaces and printSettings said after a moment. It returns nil if it cannot name all the files.
func findRules(e *environment.Environment, places, settings string, moment time.Time) *rules {
	lines := strings.Split(places, "\n")
	if len(lines) != 6 {
		return nil
	}
	r := &rules{index: lines[0]}
	gitDir, commonDir, top := lines[2], lines[3], lines[4]
	home := variable(e, "HOME")
	userDir := cmp.Or(variable(e, "XDG_CONFIG_HOME"), home+"/.config") + "/git"
	files := []string{
		commonDir + "/info/exclude", commonDir + "/config", userDir + "/ignore", userDir + "/config",
		cmp.Or(variable(e, "GIT_CONFIG_GLOBAL"), home+"/.gitconfig"), cmp.Or(variable(e, "GIT_CONFIG_SYSTEM"), "/etc/gitconfig"),
		e.Dir + "/.git",
	}
	// The folder may be reached through a link, so the kernel is left to find what lies above it.
	for above := e.Dir; !isSameFile(above, top); {
		if len(above) > 4096 {
			return nil
		}
		above += "/.."
		files = append(files, above+"/.git", above+"/.gitignore")
	}
	for pair := range slices.Chunk(strings.Split(settings, "\x00"), 2) {
		origin, isInFile := strings.CutPrefix(pair[0], "file:")
		if isInFile {
			origin = under(top, origin)
			files = append(files, origin)
		}
		key, value, _ := strings.Cut(pair[len(pair)-1], "\n")
		from := top
		switch {
		case key == "core.ignorecase", key == "core.precomposeunicode":
			r.foldsNames = r.foldsNames || value != "false"
			continue
		case key == "extensions.worktreeconfig":
			value = gitDir + "/config.worktree"
		case key == "include.path", strings.HasPrefix(key, "includeif.") && strings.HasSuffix(key, ".path"):
			from, _ = path.Split(origin)
			if strings.HasPrefix(key, "includeif.onbranch:") {
				files = append(files, gitDir+"/HEAD", gitDir+"/reftable/tables.list")
			}
		case key != "core.excludesfile":
			continue
		}
		if rest, isInHome := strings.CutPrefix(value, "~/"); isInHome {
			value = home + "/" + rest
		} else if strings.HasPrefix(value, "~") || strings.HasPrefix(value, "%(prefix)") {
			return nil
		}
		files = append(files, under(from, value))
	}
	slices.Sort(files)
	r.Files = watch.StampFiles(moment, slices.Compact(files)...)
	return r
}

// under joins a relative path to a folder. It keeps any "..", which may follow a link.
func under(folder, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return folder + "/" + name
}

func variable(e *environment.Environment, name string) string {
	for _, entry := range slices.Backward(e.Vars) {
		if value, isIt := strings.CutPrefix(entry, name+"="); isIt {
			return value
		}
	}
	return ""
}

func isSameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second) // it is false for a file that could not be found
}
