package backend

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/textfile"
)

const (
	configLimit  = 16 << 20
	includeDepth = 16 // the same limit as ssh's own
)

// ImportHosts saves each Host of an ssh config that is not a runtime yet, and returns
// their names. Only the alias is saved, so the config alone says how to connect.
func ImportHosts(aliases []string, config string) (added []string, err error) {
	err = settings.ImportRuntimes(SSH, func(saved []settings.Runtime) (imported []settings.ImportedRuntime) {
		for _, alias := range aliases {
			isSaved := slices.ContainsFunc(saved, func(rt settings.Runtime) bool {
				host := hostOf(rt)
				return host != nil && (rt.Name == alias || host.Alias == alias && host.Config == config)
			})
			if isSaved || slices.Contains(added, alias) {
				continue
			}
			keys := [][2]string{{"alias", alias}, {"made", "imported"}}
			if config != "" {
				keys = append(keys, [2]string{"config", config})
			}
			imported = append(imported, settings.ImportedRuntime{Name: alias, Keys: keys})
			added = append(added, alias)
		}
		return imported
	})
	return added, err
}

// ConfigHosts returns the names on the Host lines of an ssh config and its Includes,
// except for patterns. With no path it reads ~/.ssh/config. It ignores all other lines.
func ConfigHosts(path string) ([]string, error) {
	if path == "" {
		path = localPath("~/.ssh/config")
	}
	var hosts []string
	err := readHosts(path, 0, map[string]bool{}, &hosts)
	return hosts, err
}

func readHosts(path string, depth int, read map[string]bool, hosts *[]string) error {
	if depth > includeDepth {
		return fmt.Errorf("%s: Includes nest more than %d deep", path, includeDepth)
	}
	read[path] = true
	text, err := textfile.Read(path, configLimit)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		keyword, words := configLine(line)
		for _, word := range words {
			switch keyword {
			case "host":
				if !strings.ContainsAny(word, "*?!") && !slices.Contains(*hosts, word) {
					*hosts = append(*hosts, word)
				}
			case "include":
				word = localPath(word)
				if !filepath.IsAbs(word) {
					word = filepath.Join(localPath("~/.ssh"), word)
				}
				files, _ := filepath.Glob(word) // like ssh, it passes over what matches nothing
				for _, file := range files {
					if info, err := os.Stat(file); err != nil || info.IsDir() || read[file] {
						continue
					}
					if err := readHosts(file, depth+1, read, hosts); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

// configLine splits `Keyword word "a word" # comment`, where = may follow the keyword.
func configLine(line string) (keyword string, words []string) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		return "", nil
	}
	var word strings.Builder
	var quote rune
	for _, c := range strings.TrimLeft(line[end:], " \t=") + " " {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(c)
		case c == '"' || c == '\'':
			quote = c
		case c == '#' && word.Len() == 0:
			return strings.ToLower(line[:end]), words
		case c != ' ' && c != '\t':
			word.WriteRune(c)
		case word.Len() > 0:
			words = append(words, word.String())
			word.Reset()
		}
	}
	return strings.ToLower(line[:end]), words
}
