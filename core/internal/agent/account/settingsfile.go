package account

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/fence/strip"
	"hmz.local/sdk/plugin"
)

// deepestSetting is how many tables deep a key is known by its setting. A deeper one is known by its line.
const deepestSetting = 8

// A writtenKey is a secret in one of a CLI's own files.
type writtenKey struct {
	plugin.WrittenKey
	spelling
	ofTool bool // it is for an MCP server or the like, and not for a model
	loose  bool // it is in no setting that hmz could read, but in a comment, say
}

// variable returns the name of the variable that the key's setting gives a value, or "".
func (k writtenKey) variable() string {
	if k.Is("env.*") || k.Is("*") && filepath.Ext(k.File) == ".env" {
		return k.Setting[len(k.Setting)-1]
	}
	return ""
}

type table = map[string]any

// A settingsFile is what was found in one of a CLI's own files.
type settingsFile struct {
	layout.OwnFile
	keys  []writtenKey
	plain map[string]string // the texts that are no secrets and no tool's, by their setting
}

// readSettings finds the secrets in a file, whatever its format, and even if it is broken.
func readSettings(own layout.OwnFile) settingsFile {
	f := settingsFile{OwnFile: own, plain: map[string]string{}}
	ofTool := namesTools(filepath.Base(own.Entry))
	f.walk(f.parse(), nil, nil, ofTool)
	loose := append(secretsIn(f.Text, ofTool), privateKeysIn(f.Text)...)
	if whole := strings.TrimSpace(f.Text); f.SignIn && len(f.keys)+len(loose) == 0 && isSecret("token", whole, false) && !json.Valid([]byte(whole)) {
		loose = []spelling{{value: whole}} // the file is one token
	}
	for _, found := range loose {
		isKnown := func(key writtenKey) bool {
			return key.spelling == found || len(key.value) >= leastWritten && strings.Contains(key.value, found.value)
		}
		if !slices.ContainsFunc(f.keys, isKnown) {
			before, _, _ := strings.Cut(f.Text, found.value)
			place := plugin.WrittenKey{File: f.Path, Setting: []string{fmt.Sprint("line ", 1+strings.Count(before, "\n"))}}
			f.keys = append(f.keys, writtenKey{WrittenKey: place, spelling: found, ofTool: ofTool, loose: true})
		}
	}
	return f
}

// readServers finds the secrets that a file gives to the MCP servers which are programs. Those
// run beside the agent's commands, which can read their variables and arguments under /proc.
func readServers(own layout.OwnFile, workdir string) settingsFile {
	f := settingsFile{OwnFile: own}
	if strings.Contains(own.Text, "command") { // this spares most runs from parsing a large file
		f.walkServers(f.parse(), nil, fence.Resolved(workdir))
	}
	return f
}

// walkServers reads the servers in a table. It skips a table that is named for another project's folder.
func (f *settingsFile) walkServers(settings table, at []string, workdir string) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		inner, isTable := settings[name].(table)
		setting := append(slices.Clip(at), name)
		switch {
		case !isTable, len(at) > deepestSetting, filepath.IsAbs(name) && !fence.Within(workdir, fence.Resolved(name)):
		case inner["command"] != nil && slices.ContainsFunc(at, func(name string) bool { return strings.Contains(strings.ToLower(name), "mcp") }):
			f.walk(inner, nil, setting, true)
		default:
			f.walkServers(inner, setting, workdir)
		}
	}
}

// namesTools reports whether a file or a table has the settings of MCP servers or the like.
func namesTools(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "mcp") || slices.Contains([]string{"lsp", "lsp.json", "lsp-config.json", "ssh.json", "extensions", "hooks", "services"}, name)
}

func (f *settingsFile) isBinary() bool { return strings.Contains(f.Text, "\x00") }

// parse returns as much of the file as can be read. The CLI says what it makes of a broken one.
func (f *settingsFile) parse() (top table) {
	switch extension := filepath.Ext(f.Path); {
	case f.isBinary():
	case extension == ".yaml", extension == ".yml":
		_ = yaml.Unmarshal([]byte(f.Text), &top)
	case strings.HasPrefix(strings.TrimLeft(f.Text, "\ufeff \t\r\n"), "{"), extension == ".json", extension == ".jsonc":
		if json.Unmarshal([]byte(f.Text), &top) != nil {
			_ = json.Unmarshal([]byte(plainJSON(f.Text)), &top)
		}
	default:
		top = parseLines(f.Text)
	}
	return top
}

// walk reads a table that lies at a setting, in the table around.
func (f *settingsFile) walk(settings, around table, at []string, inTool bool) {
	if len(at) > deepestSetting {
		return
	}
	areVariables := len(at) == 0 && filepath.Ext(f.Path) == ".env" || len(at) > 0 && slices.Contains([]string{"env", "envs", "environment"}, at[len(at)-1])
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		setting := append(slices.Clip(at), name)
		value, isText := settings[name].(string)
		ofTool := inTool || len(at) == 0 && !isText && namesTools(name)
		var found []spelling
		switch inner := settings[name].(type) {
		case table:
			f.walk(inner, settings, setting, ofTool)
		case []any:
			found = f.walkList(inner, setting, ofTool)
		case string:
			found = secretsOf(name, value, ofTool, areVariables)
			if _, err := strconv.Atoi(name); err == nil && len(at) > 0 { // an item goes by the name of its list
				found = secretsOf(at[len(at)-1], value, ofTool && len(value) >= leastWritten, false)
			}
			if len(found) == 0 && !ofTool {
				f.plain[strings.Join(setting, ".")] = value
			}
		}
		for _, secret := range found {
			isKnown := func(key writtenKey) bool {
				return key.value == secret.value && len(key.Setting) >= len(setting) && slices.Equal(key.Setting[:len(setting)], setting)
			}
			if !slices.ContainsFunc(f.keys, isKnown) {
				place := plugin.WrittenKey{File: f.Path, Setting: setting, Beside: plainTexts(around, settings)}
				f.keys = append(f.keys, writtenKey{WrittenKey: place, spelling: secret, ofTool: ofTool})
			}
		}
	}
}

// walkList reads the items of a list, and returns the secrets that it has as the arguments of a command.
func (f *settingsFile) walkList(list []any, at []string, ofTool bool) []spelling {
	items := table{}
	var words []string
	for i, item := range list {
		items[strconv.Itoa(i)] = item
		if word, isText := item.(string); isText {
			words = append(words, word)
		}
	}
	f.walk(items, nil, at, ofTool)
	return secretsIn(strings.Join(words, " "), ofTool)
}

// plainTexts returns the texts of some tables that are no secrets. A later table wins.
func plainTexts(tables ...table) map[string]string {
	texts := map[string]string{}
	for _, settings := range tables {
		for name, value := range settings {
			if text, isText := value.(string); isText && len(secretsOf(name, text, false, false)) == 0 && !strip.IsCredential(name, text) {
				texts[name] = text
			}
		}
	}
	return texts
}

// plainJSON drops the comments, the trailing commas and the byte order mark of JSON.
func plainJSON(text string) string {
	const quoted = `("(?:[^"\\]|\\.)*")|`
	text = regexp.MustCompile(quoted+`//.*|/\*(?s:.*?)\*/|\x{feff}`).ReplaceAllString(text, "${1}")
	return regexp.MustCompile(quoted+`,(\s*[}\]])`).ReplaceAllString(text, "${1}${2}")
}

// parseLines reads the one-line texts and the lists of a TOML or a .env file, under their tables.
func parseLines(text string) table {
	top := table{}
	current := top
	var list string // the name of a list that goes on in the next line
	for line := range strings.Lines(text) {
		line = strings.TrimPrefix(strings.TrimSpace(line), "export ")
		if list != "" {
			current[list] = fmt.Sprint(current[list], " ", line)
			if closesList(line) {
				list = ""
			}
		} else if header, isHeader := strings.CutPrefix(line, "["); isHeader {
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
			name = strings.Trim(name, `"' `)
			current[name] = strings.Trim(value, `"' `)
			if strings.HasPrefix(value, "[") && !closesList(value) {
				list = name
			}
		}
	}
	return top
}

func closesList(line string) bool {
	return strings.Count(line, "]") > strings.Count(line, "[") || strings.HasSuffix(strings.TrimSpace(line), "]")
}
