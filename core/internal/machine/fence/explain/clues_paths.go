package explain

import (
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/record/excerpt"
)

// Words for what a program was doing, in lower case.
var (
	folderWords = []string{"mkdir", "makedirs", "mkdtemp", "create directory", "creating directory", "create dir", "create_dir", "createdirector", "create folder"}
	writeWords  = []string{"creat", "write", "writing", "touch", "lock ", "mkdir", "rename", "remove", "unlink"}
)

// readPathClue reads a line that complains of a path. above are the lines before it.
func readPathClue(line, lower string, above []string) (clue PathClue, found bool) {
	var start, end int
	for _, kind := range symptomPhrases {
		start, end, found = findPhrase(lower, kind.phrases)
		if found {
			clue.Symptom = kind.symptom
			break
		}
	}
	if !found {
		return clue, false
	}
	before, after := line[max(0, start-contextBytes):start], line[end:min(len(line), end+contextBytes)]
	story := before + " " + after

	// Node and Python put the path after the complaint. C and Go put it before.
	clue.Paths = pathsIn(after)
	if clue.Symptom == Unmade {
		return unmadeClue(clue.Paths, after)
	}
	if len(clue.Paths) == 0 {
		clue.Paths = pathsBefore(before)
	}
	if len(clue.Paths) == 0 {
		effect := effectOf(line, above)
		clue.Paths = pathsBefore(effect)
		story += " " + effect
	}
	if len(clue.Paths) == 0 {
		clue.Paths = bareName(before)
	}
	story = excerpt.Lower(story)
	for _, path := range clue.Paths {
		story = strings.ReplaceAll(story, excerpt.Lower(path), "")
	}
	clue.Folder = containsAny(story, folderWords) || callsMkdir(above)
	clue.Writes = clue.Folder || clue.Symptom == ReadOnly || clue.Symptom == Busy || containsAny(story, writeWords)

	switch {
	case clue.Symptom == Missing && strings.Contains(lower, "enoent: no such file or directory, mkdir "):
		clue.Symptom = ReadOnly // Node's recursive mkdir reports that as ENOENT
	case strings.Contains(story, "could not lock config file"): // git names the file, and failed to make its lock
		for i := range clue.Paths {
			clue.Paths[i] += ".lock"
		}
	case strings.Contains(story, "symbolic link"): // ln names the link first, and only reads the other
		clue.Paths = clue.Paths[:min(1, len(clue.Paths))]
	case clue.Writes: // of a source and a target, it is the target that is written
		slices.Reverse(clue.Paths)
	}
	return clue, len(clue.Paths) > 0
}

// unmadeClue reads what follows "could not create". If a reason follows, the fence is not the cause:
// any reason that the fence gives would have matched an earlier symptom.
func unmadeClue(paths []string, after string) (clue PathClue, found bool) {
	if len(paths) == 0 || !startsPath(paths[0]) || len(splitClauses(after)) > 1 {
		return PathClue{}, false
	}
	isFolder := !strings.Contains(strings.TrimPrefix(filepath.Base(paths[0]), "."), ".")
	return PathClue{Symptom: Unmade, Paths: paths[:1], Writes: true, Folder: isFolder}, true
}

// callsMkdir reports whether a Python traceback, whose error does not say so, ends in making a folder.
func callsMkdir(above []string) bool {
	for _, line := range slices.Backward(above) {
		if strings.Trim(line, "~^") != "" {
			return strings.Contains(line, "mkdir(") && !strings.Contains(line, ": ")
		}
	}
	return false
}

// effectOf returns the line above that a cause belongs to, in a chain of errors
// as Rust and Java print it. It returns "" if line is no such cause.
func effectOf(line string, above []string) string {
	isCause := func(line string) bool {
		return strings.HasPrefix(excerpt.Lower(line), "caused by") || strings.Contains(line, "─▶")
	}
	inChain := isCause(line)
	for _, earlier := range slices.Backward(above) {
		if inChain && len(pathsBefore(earlier)) > 0 {
			return earlier
		}
		inChain = inChain || isCause(earlier)
	}
	return ""
}

// pathsBefore returns the paths in the last clause of text that has any. A
// clause ends at ": ".
func pathsBefore(text string) []string {
	text = strings.TrimRight(text, " (")
	clauses := splitClauses(text)
	for i, clause := range slices.Backward(clauses) {
		// In "/bin/sh: 1: cannot fork: …" the first clause only names the program that printed the line.
		isSpeaker := i == 0 && len(clauses) > 1 && !strings.Contains(clause, " ")
		if isSpeaker || isLineNumber(clause) && i > 0 {
			return nil
		}
		if paths := pathsIn(clause); len(paths) > 0 {
			return paths
		}
	}
	return nil
}

// splitClauses splits text at each ": " that is outside quotes.
func splitClauses(text string) (clauses []string) {
	text = strings.TrimSuffix(text, ":")
	start := 0
	for i := 0; i < len(text); i++ {
		if _, length := quotedAt(text, i); length > 0 {
			i += length - 1
		} else if strings.HasPrefix(text[i:], ": ") {
			clauses = append(clauses, text[start:i])
			start = i + len(": ")
		}
	}
	return append(clauses, text[start:])
}

func isLineNumber(clause string) bool {
	_, err := strconv.Atoi(strings.TrimPrefix(clause, "line "))
	return err == nil
}

// bareName returns the last word of "sh: 1: cannot create notes: ", which may be a file's name.
func bareName(before string) []string {
	if !strings.HasSuffix(before, ": ") {
		return nil
	}
	clauses := splitClauses(strings.TrimSpace(before))
	words := strings.Fields(clauses[len(clauses)-1])
	if len(words) == 0 || len(words) == 1 && len(clauses) == 1 {
		return nil
	}
	name := words[len(words)-1]
	if strings.ContainsAny(name, `/:()[]{}'"`) {
		return nil
	}
	return []string{name}
}

// pathsIn returns the paths in a clause, quoted or not, from left to right.
func pathsIn(clause string) (paths []string) {
	const most = 4
	for i := 0; i < len(clause) && len(paths) < most; {
		path, length := quotedAt(clause, i)
		if length == 0 {
			path, length = unquotedAt(clause, i)
		}
		path = localPath(path)
		if path != "" {
			paths = append(paths, path)
		}
		i += max(1, length)
	}
	return paths
}

// quotes are the pairs of marks that programs put around a name.
var quotes = [][2]string{{"'", "'"}, {`"`, `"`}, {"`", "`"}, {"`", "'"}, {"‘", "’"}, {"“", "”"}}

// quotedAt returns the text in the quotes that open at i, and their whole length, or 0.
func quotedAt(text string, i int) (inner string, length int) {
	if i > 0 && isWordCharacter(rune(text[i-1])) { // an apostrophe, as in "can't"
		return "", 0
	}
	for _, marks := range quotes {
		rest, opens := strings.CutPrefix(text[i:], marks[0])
		if !opens {
			continue
		}
		inner, found := cutAtClosing(rest, marks[1])
		if !found {
			continue
		}
		length = len(marks[0]) + len(inner) + len(marks[1])
		isMessage := strings.Contains(inner, " ") && !startsPath(inner) && isSentence(inner)
		if isMessage {
			return "", 0
		}
		return inner, length
	}
	return "", 0
}

// isSentence reports whether quoted text is a message, and not a name.
func isSentence(text string) bool {
	lower := excerpt.Lower(text)
	for _, kind := range symptomPhrases {
		if containsAny(lower, kind.phrases) {
			return true
		}
	}
	return strings.Contains(text, " /")
}

// cutAtClosing returns the text before the first mark that is not inside a word.
func cutAtClosing(text, mark string) (inner string, found bool) {
	const mostApostrophes = 3 // this bound keeps a line of unclosed quotes from taking quadratic time
	from := 0
	for range mostApostrophes + 1 {
		at := strings.Index(text[from:], mark)
		if at < 0 {
			return "", false
		}
		from += at + len(mark)
		if from == len(text) || !isWordCharacter(rune(text[from])) {
			return text[:from-len(mark)], true
		}
	}
	return "", false
}

func startsPath(text string) bool {
	return slices.ContainsFunc([]string{"/", "~/", "./", "../", "file:/", "unix:/"}, func(start string) bool { return strings.HasPrefix(text, start) })
}

// endWords end a path that has no quotes, and so may hold spaces.
var endWords = []string{"for", "to", "from", "in", "at", "as", "with", "because", "is", "was", "does", "failed", "while", "or", "and", "due", "Is", "-", "->"}

// unquotedAt returns the path that begins at i, and its length, or 0.
func unquotedAt(text string, i int) (path string, length int) {
	if i > 0 && !strings.ContainsRune(" \t=([<'\"", rune(text[i-1])) || strings.ContainsRune(" \t([<'\"", rune(text[i])) {
		return "", 0
	}
	rest := text[i:]
	if !startsPath(rest) {
		word, _, _ := strings.Cut(rest, " ")
		if strings.Contains(word, "=") || !strings.Contains(word, "/") {
			return "", 0
		}
		return trimPunctuation(word), len(word)
	}
	for _, end := range []string{": ", ", ", "; ", " /", " ~/", " '", ` "`, "\t", "  ", " (os error"} {
		rest, _, _ = strings.Cut(rest, end)
	}
	// Only the path's last name can be confused with the words that follow it.
	folder := rest[:strings.LastIndexByte(rest, '/')+1]
	words := strings.Split(rest[len(folder):], " ")
	for n := 1; n < len(words); n++ {
		if slices.Contains(endWords, words[n]) || strings.HasPrefix(words[n], "(") || strings.HasSuffix(words[n-1], ".") {
			words = words[:n]
		}
	}
	path = folder + strings.Join(words, " ")
	return trimPunctuation(path), len(path)
}

func trimPunctuation(path string) string { return strings.TrimRight(path, ` .,:;)]>'"`) }

// localPath turns a file: or unix: URL into its path. It returns "" for any
// other URL, and for a place in a source file, such as main.go:12.
func localPath(path string) string {
	if strings.HasPrefix(path, "file:") || strings.HasPrefix(path, "unix:") {
		parsed, err := url.Parse(path)
		if err != nil {
			return ""
		}
		return parsed.Path
	}
	file := strings.TrimRight(path, "0123456789")
	if strings.Contains(path, "://") || file != path && strings.HasSuffix(file, ":") {
		return ""
	}
	return path
}
