package account

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/machine/fence/strip"
	"hmz.local/sdk/plugin"
)

const (
	// leastWritten is the length of the shortest key. A shorter one is a placeholder for a local server, such as "lm-studio".
	leastWritten = 16
	// deepestSetting is how many tables deep keys are sought.
	deepestSetting = 8
)

// A writtenKey is a key in a CLI's own file of settings.
type writtenKey struct {
	plugin.WrittenKey
	value string
}

type table = map[string]any

// findWritten returns the keys that are written out in a file of settings.
func findWritten(file string, content []byte) []writtenKey {
	var top table
	switch filepath.Ext(file) {
	case ".yaml", ".yml":
		_ = yaml.Unmarshal(content, &top) // the CLI says what it makes of a broken file
	case ".json", ".jsonc":
		if json.Unmarshal(content, &top) != nil {
			_ = yaml.Unmarshal(withoutComments(content), &top) // YAML takes trailing commas
		}
	default:
		top = parseLines(string(content))
	}
	return keysIn(top, nil, plugin.WrittenKey{File: file})
}

// keysIn returns the keys in a table that lies at a place, in the table around.
func keysIn(settings, around table, at plugin.WrittenKey) (found []writtenKey) {
	if len(at.Setting) > deepestSetting {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		place := plugin.WrittenKey{File: at.File, Setting: append(slices.Clip(at.Setting), name)}
		switch value := settings[name].(type) {
		case table:
			found = append(found, keysIn(value, settings, place)...)
		case []any:
			items := table{}
			for i, item := range value {
				items[strconv.Itoa(i)] = item
			}
			found = append(found, keysIn(items, nil, place)...)
		case string:
			if key := strings.TrimPrefix(strings.TrimSpace(value), "Bearer "); isWrittenKey(name, key) {
				place.Beside = plainTexts(around, settings)
				found = append(found, writtenKey{place, key})
			}
		}
	}
	return found
}

// isWrittenKey reports whether a setting holds a key itself, and not the name of a variable, a file or a command that gives one.
func isWrittenKey(name, value string) bool {
	isVariable := strings.Trim(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" && strings.Contains(value, "_")
	if len(value) < leastWritten || isVariable || strings.ContainsAny(value, " \t\n${}!") || strings.Contains(value, "://") {
		return false
	}
	return secret.LooksLikeKey(value) || strip.IsCredential(name, "a-value") && strip.IsCredential(name, value)
}

// plainTexts returns the texts of some tables that are no secrets. A later table wins.
func plainTexts(tables ...table) map[string]string {
	texts := map[string]string{}
	for _, settings := range tables {
		for name, value := range settings {
			if text, isText := value.(string); isText && !strip.IsCredential(name, text) {
				texts[name] = text
			}
		}
	}
	return texts
}

// withoutComments drops the lines of JSON that are only a comment.
func withoutComments(content []byte) (kept []byte) {
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "//") {
			kept = append(kept, " "+line+"\n"...)
		}
	}
	return kept
}

// parseLines reads the one-line texts of a TOML or a .env file, under their tables.
func parseLines(text string) table {
	top := table{}
	current := top
	for line := range strings.Lines(text) {
		line = strings.TrimPrefix(strings.TrimSpace(line), "export ")
		if header, isHeader := strings.CutPrefix(line, "["); isHeader {
			header, _, _ = strings.Cut(strings.TrimPrefix(header, "["), "]")
			current = top
			for name := range strings.SplitSeq(header, ".") {
				name = strings.Trim(name, `"' `)
				if _, known := current[name].(table); !known {
					current[name] = table{}
				}
				current = current[name].(table)
			}
		} else if name, value, isSetting := strings.Cut(line, "="); isSetting && !strings.HasPrefix(line, "#") {
			value, _, _ = strings.Cut(strings.TrimSpace(value), " #")
			current[strings.Trim(name, `"' `)] = strings.Trim(value, `"' `)
		}
	}
	return top
}
