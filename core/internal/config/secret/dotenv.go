package secret

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/fsutil/textfile"
)

// A project's .env files hold secrets that nobody has told hmz of. A masker learns them
// from the files themselves, before any of their text is recorded.

const (
	maxDotenv = 1 << 20
	// These bound the search for the files: deep enough for apps/web/.env, and quick in a large tree.
	searchDepth   = 2
	searchFolders = 100
)

// stockPasswords are the default passwords of common services. They are ordinary
// words too, so they are masked only after their variable's name.
var stockPasswords = strings.Fields("postgres postgresql password changeme development localhost database rabbitmq minioadmin keycloak wordpress")

// IsDotenv reports whether a path names a file such as .env, .env.local or prod.env. A template does not count.
func IsDotenv(file string) bool {
	name := strings.ToLower(path.Base(file))
	if slices.Contains([]string{".example", ".sample", ".template", ".dist"}, path.Ext(name)) {
		return false
	}
	return strings.HasPrefix(name, ".env.") || strings.HasSuffix(name, ".env") || slices.Contains([]string{".envrc", ".dev.vars", ".flaskenv"}, name)
}

// LearnProject learns the secrets of the .env files at and near the top of a folder.
func (m Masker) LearnProject(root string) {
	level := []string{root}
	left := searchFolders
	for range searchDepth + 1 {
		level = level[:min(len(level), left)]
		left -= len(level)
		var below []string
		for _, dir := range level {
			below = append(below, m.learnFolder(dir)...)
		}
		level = below
	}
}

// learnFolder learns the .env files of one folder, and returns the folders in it that may have more.
func (m Masker) learnFolder(dir string) (folders []string) {
	const mostEntries = 2000
	opened, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer opened.Close()
	entries, _ := opened.ReadDir(mostEntries) // an error is harmless: what cannot be read cannot leak into a record
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case !entry.IsDir() && IsDotenv(name):
			m.learnFile(filepath.Join(dir, name))
		case entry.IsDir() && name[0] != '.' && name != "node_modules" && name != "vendor":
			folders = append(folders, filepath.Join(dir, name))
		}
	}
	slices.Sort(folders)
	return folders
}

func (m Masker) learnFile(file string) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() { // a pipe would block
		return
	}
	text, _ := textfile.Read(file, maxDotenv) // an unreadable file is skipped
	m.LearnDotenv(string(text))
}

// LearnPatch learns the secrets of the .env files in a unified diff, both before and after the change.
func (m Masker) LearnPatch(patch string) {
	if !strings.Contains(patch, "\n+++ ") {
		return
	}
	var before, after strings.Builder
	var last string
	inDotenv := false
	for line := range strings.Lines(patch) {
		switch {
		case strings.HasPrefix(line, "+++ ") && strings.HasPrefix(last, "--- "):
			inDotenv = IsDotenv(patchedFile(last)) || IsDotenv(patchedFile(line))
		case !inDotenv:
		case line[0] == '-':
			before.WriteString(line[1:])
		case line[0] == '+':
			after.WriteString(line[1:])
		case line[0] == ' ':
			before.WriteString(line[1:])
			after.WriteString(line[1:])
		case line[0] == '@': // git copies an earlier line of the file into a hunk's header
			_, heading, _ := strings.Cut(line, " @@ ")
			m.LearnDotenv(heading)
		}
		last = line
	}
	m.LearnDotenv(before.String())
	m.LearnDotenv(after.String())
}

func patchedFile(header string) string {
	name, _, _ := strings.Cut(header[len("+++ "):], "\t")
	return strings.Trim(name, "\"\r\n")
}

// Patch returns a unified diff, masked, with the secrets of its own .env files too.
func (m Masker) Patch(patch string) string {
	if m.known == nil {
		m = m.With()
	}
	m.LearnPatch(patch)
	return m.Text(patch)
}

// LearnDotenv learns the secrets among NAME=value lines, also those that are commented out.
// The text may be a part of a file, in any dialect, so it passes over what it cannot read.
func (m Masker) LearnDotenv(text string) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r", "\n")
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		left, _, found := strings.Cut(line, "=")
		name := strings.TrimSpace(strings.TrimPrefix(strings.TrimLeft(left, "# \t"), "export "))
		if found && name != "" && !strings.ContainsAny(name, " \t") {
			start, end := valueIn(text, len(left)+1)
			m.learnVariable(name, text[strings.LastIndex(left, name):start], text[start:end])
		}
		text = rest
	}
}

// valueIn returns the bounds of the value that follows the = before text[at], without its quotes or a comment.
func valueIn(text string, at int) (start, end int) {
	start = len(text) - len(strings.TrimLeft(text[at:], " \t"))
	if start < len(text) && strings.IndexByte("\"'`", text[start]) >= 0 {
		for end = start + 1; end < min(len(text), start+MaxSize); end++ {
			switch {
			case text[end] == text[start]:
				return start + 1, end
			case text[end] == '\\' && text[start] == '"':
				end++
			}
		}
		start++ // the quote is never closed
	}
	value := text[start:]
	for _, stop := range []string{"\n", " #", "\t#"} {
		value, _, _ = strings.Cut(value, stop)
	}
	return start, start + len(strings.TrimRight(value, " \t"))
}

// learnVariable learns a value if it is a secret. lead is the text from its name up to it.
func (m Masker) learnVariable(name, lead, value string) {
	if strings.HasPrefix(value, "${") || strings.HasPrefix(value, "$(") || !Suspect(name, value) {
		return
	}
	if user, password, found := passwordIn(value); found {
		m.learnPassword("://"+user+":", password)
		return
	}
	m.learnPassword(lead, value)
	if strings.HasSuffix(lead, `"`) {
		m.learnPassword(lead, strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`).Replace(value))
	}
}

// learnPassword learns a password. One that could be an ordinary word is masked only right after lead.
func (m Masker) learnPassword(lead, password string) {
	if len(password) < minCredential || slices.Contains(stockPasswords, strings.ToLower(password)) {
		m.learn(entry{lead, password})
		return
	}
	m.learn(entry{Value: password})
}

// passwordIn returns the user and the password of a URL, as they are written.
func passwordIn(address string) (user, password string, found bool) {
	_, rest, _ := strings.Cut(address, "://")
	at := strings.LastIndexByte(rest, '@')
	if at < 0 || strings.ContainsAny(address, " \n") {
		return "", "", false
	}
	user, password, _ = strings.Cut(rest[:at], ":")
	return user, password, password != ""
}
