// Package explain tells whether the fence is why a command or a turn failed, and
// what lifts the rule that decided it. docs/guides/fence-in-the-way.md is the user's side.
//
// It works in three steps. [Read] takes clues from the output. [Judge] checks them against the fence and the real
// files, on the machine where the process ran. [Report.String] words the findings for a person.
//
// It reads only English, and takes a relative path from the workdir, even if the program had changed its folder. It
// skips warnings when the output has an error of another kind. It misses a write to a new file in a hidden folder if
// the error says only that there is no such file. Without namespaces, the fence and a file's own mode both give
// "Permission denied", so it may blame the fence for a file outside the workdir that is neither executable nor a script.
package explain

import (
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/record/excerpt"
)

// A Symptom is what a program says went wrong with a path.
type Symptom int

// The symptoms.
const (
	ReadOnly    Symptom = iota + 1 // EROFS
	Denied                         // EACCES or EPERM
	Missing                        // ENOENT
	Busy                           // EBUSY, from replacing a file that is a mount
	Unreachable                    // a connection failed, perhaps to a unix socket
	Unmade                         // the program could not make a path, and gives no reason
)

// symptomPhrases are in lower case. The first that a line has decides.
var symptomPhrases = []struct {
	symptom Symptom
	phrases []string
}{
	{ReadOnly, []string{"read-only file system", "read-only filesystem", "readonlyfilesystem", "readonly database", "erofs", "not writable", "not writeable"}},
	{Denied, []string{"permission denied", "permissiondenied", "operation not permitted", "accessdeniedexception", "eacces", "eperm"}},
	{Busy, []string{"resource busy", "ebusy"}},
	{Missing, []string{
		"no such file", "nosuchfileexception", "enoent", "directory nonexistent", "not found", "cannot find", "could not find", "does not exist", "doesn't exist",
	}},
	{Unreachable, []string{"connection refused", "econnrefused", "cannot connect", "can't connect", "could not connect", "couldn't connect", "failed to connect"}},
	{Unmade, []string{"could not create", "couldn't create", "cannot create", "can't create", "unable to create", "failed to create"}},
}

// A PathClue is one complaint about a path.
type PathClue struct {
	Symptom Symptom
	// Paths are those that it may be about, as they were written, the likeliest first.
	Paths  []string
	Writes bool // the program says that it was writing
	Folder bool // the program says that it was making a folder
}

// Clues are what an output complains of.
type Clues struct {
	Paths []PathClue
	// Blocked are the host:ports that the fence's proxy refused, and that the output complains of.
	Blocked []string
	// Unreached are the hosts or host:ports that a program failed to reach by itself.
	Unreached []string
	// Unset are the withheld variables that the output asks for.
	Unset []string
	// Refused are the package managers that the output names, if it says that a registry wanted a credential.
	Refused []string
	// Nameless says that something was read-only, and that the output never says what.
	Nameless bool
}

// Withheld is what hmz knows that it kept from a process.
type Withheld struct {
	Hosts     []string // the host:ports that the proxy refused
	Variables []string // names
	Command   []string // the process's command line, which may name a tool that its output does not
}

const (
	// mostClues bounds the clues of one kind, and so the files that are looked at.
	mostClues = 400
	// contextBytes is how many bytes on each side of an error message can belong to it.
	contextBytes = 2048
	// lookBack is how many lines above a complaint can belong to it.
	lookBack = 4
)

// Read finds the clues in a failed process's output, in time linear in its length.
func Read(output string, withheld Withheld) Clues {
	clues := Clues{Refused: readRefused(output, withheld.Command)}
	var above []string // the lines before this one, the latest last
	seen := map[string]bool{}
	hasOwnError := sync.OnceValue(func() bool { return excerpt.HasOwnError(output) })
	for line := range strings.FieldsFuncSeq(excerpt.Unstyled(output), isLineEnd) {
		line = strings.TrimSpace(line)
		if line == "" || excerpt.IsFrame(line) {
			continue
		}
		lower := excerpt.Lower(line)
		if excerpt.IsWarning(lower) && hasOwnError() { // the program went on, and failed for another reason
			continue
		}
		if clue, found := readPathClue(line, lower, above); found {
			clues.addPath(clue, seen)
		}
		clues.Nameless = clues.Nameless || containsAny(lower, namelessPhrases)
		clues.readHosts(lower, withheld.Hosts)
		clues.readVariables(line, lower, withheld.Variables)
		above = append(above[max(0, len(above)-lookBack+1):], line[:min(len(line), contextBytes)])
	}
	if slices.ContainsFunc(clues.Paths, func(clue PathClue) bool { return clue.Symptom == ReadOnly }) {
		clues.Nameless = false
	}
	return clues
}

// namelessPhrases suggest that the fence is the cause, even in a line that names no path.
var namelessPhrases = []string{"read-only file system", "attempt to write a readonly database"}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

// addPath keeps the earliest clues and the latest, if there are too many.
func (c *Clues) addPath(clue PathClue, seen map[string]bool) {
	key := string(rune(clue.Symptom)) + strings.Join(clue.Paths, "\n")
	if seen[key] {
		return
	}
	seen[key] = true
	if len(c.Paths) == mostClues {
		c.Paths = slices.Delete(c.Paths, mostClues/2, mostClues*3/4)
	}
	c.Paths = append(c.Paths, clue)
}

// addOnce appends an item to a list that lacks it and is not full.
func addOnce(list []string, item string) []string {
	if len(list) >= mostClues || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// unsetPhrases are how programs ask for a variable, in lower case.
var unsetPhrases = []string{
	"not set", "isn't set", "unset", "unbound variable", "be set", "please set", "set the ", "setting the ", "you must set", "required", "missing",
	"undefined", "not defined", "not found", "not present", "notpresent", "not provided", "keyerror", "is empty",
}

// vaguePhrases count as asking for a variable only if its name has an underscore, as API_TOKEN has and DEBUG has not.
var vaguePhrases = []string{"error", "fatal", "need", "no ", "set ", "export ", "provide"}

func (c *Clues) readVariables(line, lower string, withheld []string) {
	if len(withheld) == 0 {
		return
	}
	asks := containsAny(lower, unsetPhrases)
	if !asks && !containsAny(lower, vaguePhrases) {
		return
	}
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !isWordCharacter(r) }) {
		// A name with no capital, such as "_" or "key", is more likely a word of the message.
		isName := word != strings.ToLower(word) && (asks || strings.Contains(word, "_"))
		if isName && slices.Contains(withheld, word) {
			c.Unset = addOnce(c.Unset, word)
		}
	}
}

func isWordCharacter(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func containsAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// findPhrase returns the bounds of the first of the phrases that stands in text
// as words of its own, so that "eperm" is not found in "filepermissions".
func findPhrase(text string, phrases []string) (start, end int, found bool) {
	for _, phrase := range phrases {
		for from := 0; ; from = end {
			at := strings.Index(text[from:], phrase)
			if at < 0 {
				break
			}
			start = from + at
			end = start + len(phrase)
			if !isLetterAt(text, start-1) && !isLetterAt(text, end) {
				return start, end, true
			}
		}
	}
	return 0, 0, false
}

func isLetterAt(lower string, i int) bool {
	return 0 <= i && i < len(lower) && 'a' <= lower[i] && lower[i] <= 'z'
}

// Phrases in lower case.
var (
	// refusalPhrases are how programs report that the proxy turned them down. Some do not name the host.
	refusalPhrases = []string{
		"403 forbidden", "403: forbidden", "error: 403", "response 403", "code 403", "statuscode=403",
		"tunnel failed", "tunnel error", "tunnel connection failed", "unsuccessful tunnel", "unable to tunnel",
	}
	// failurePhrases make a line that names a blocked host a complaint about it.
	failurePhrases = []string{"error", "fail", "unable", "cannot", "could not", "couldn't", "refused", "forbidden", "403", "does not let this role reach"}
	// directPhrases are how a program that went around the proxy fails.
	directPhrases = []string{
		"could not resolve", "unable to resolve", "name resolution", "name or service not known", "getaddrinfo", "enotfound", "eai_again", "no such host",
		"unknownhostexception", "unknown host", "dial tcp", "dial udp", "network is unreachable", "enetunreach", "connection refused", "econnrefused", "failed to connect",
		"connect eacces", "connect eperm",
	}
)

// hostPatterns find the host, and perhaps the port, in a line that has one of
// directPhrases. The first that matches decides.
var hostPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	const host = `([a-z0-9][a-z0-9._-]*[a-z0-9]|\[[0-9a-f:]+\])`
	for _, pattern := range []string{
		`lookup ` + host + `(?: on |: )`,                                     // Go
		`host='` + host + `', port=(\d+)`,                                    // Python's urllib3
		`resolve (?:host(?:name)?(?: address)?:? )?['‘"]?` + host,            // curl, git, ssh and wget
		`(?:enotfound|eai_again|unknownhostexception:|unknown host) ` + host, // Node and Java
		`host name "` + host + `"`,                                           // PostgreSQL
		host + `"?\)?,? port (\d+)`,                                          // curl, ssh and PostgreSQL
		`[ /(]` + host + `:(\d+)(?:$|[ :/),])`,
		`://` + host,
	} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	return patterns
})

// readHosts reads a line in lower case. blocked are the host:ports that the proxy refused.
func (c *Clues) readHosts(lower string, blocked []string) {
	if len(blocked) > 0 {
		c.readBlocked(lower, blocked)
	}
	start, end, found := findPhrase(lower, directPhrases)
	if !found {
		return
	}
	near := lower[max(0, start-contextBytes):min(len(lower), end+contextBytes)]
	for _, pattern := range hostPatterns() {
		match := pattern.FindStringSubmatch(near)
		if match == nil {
			continue
		}
		address := strings.Join(match[1:], ":")
		c.Unreached = addOnce(c.Unreached, address)
		return
	}
}

// readBlocked notes the blocked hosts that a line complains of. A complaint about the proxy that names
// no host counts for all of them.
func (c *Clues) readBlocked(lower string, blocked []string) {
	aboutProxy := containsAny(lower, refusalPhrases)
	if !aboutProxy && !containsAny(lower, failurePhrases) {
		return
	}
	named := false
	for _, address := range blocked {
		host, _, _ := net.SplitHostPort(address)
		if _, _, found := findPhrase(lower, []string{strings.ToLower(host)}); host != "" && found {
			c.Blocked = addOnce(c.Blocked, address)
			named = true
		}
	}
	if named || !aboutProxy || strings.Contains(lower, "://") {
		return
	}
	for _, address := range blocked {
		c.Blocked = addOnce(c.Blocked, address)
	}
}
