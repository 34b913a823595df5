// Package stubs describes the API of a Starlark flow as Python type stubs. People read them with `hmz flow api`, and
// editors complete names from them. A test in package interp keeps them in step with the built-ins.
package stubs

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/fsutil/atomicfile"
)

// FileName is the name under which Pyright looks for more built-ins.
const FileName = "__builtins__.pyi"

// Text is the whole of the stubs.
//
//go:embed api.pyi
var Text string

// Write puts the stubs into a folder, in place of any that are there, and returns their path.
func Write(dir string) (string, error) {
	path := filepath.Join(dir, FileName)
	return path, atomicfile.Write(path, []byte(Text), 0o644)
}

// An Entry is a function, a class or an attribute in the stubs.
type Entry struct {
	Name    string
	Text    string // its lines, with those of its members
	Members []Entry
}

// Entries returns what the stubs declare at their top level.
func Entries() []Entry { return entries(Text, "") }

// entries splits text at each declaration that has just that indentation.
func entries(text, indent string) (found []Entry) {
	declaration := regexp.MustCompile(`(?m)^` + indent + `(?:(?:def|class) (\w+)|(\w+): )`)
	starts := declaration.FindAllStringSubmatchIndex(text, -1)
	for i, start := range starts {
		end := len(text)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		entry := Entry{Name: text[max(start[2], start[4]):max(start[3], start[5])], Text: strings.TrimRight(text[start[0]:end], "\n") + "\n"}
		if strings.HasPrefix(entry.Text, "class ") {
			entry.Members = entries(entry.Text, "    ")
		}
		found = append(found, entry)
	}
	return found
}

// topic returns the word that a person would ask for: "re" for the class _Re, and "ctx" for Context.
func topic(name string) string {
	word := strings.ToLower(strings.TrimPrefix(name, "_"))
	switch word {
	case "context":
		return "ctx"
	case "workspace":
		return "environment"
	}
	return word
}

// About returns the part of the stubs that is about a name, such as "attempt", "re", "exec" or "session.turn".
func About(name string) (string, error) {
	words := strings.Split(strings.TrimSuffix(name, "()"), ".")
	wanted := topic(words[len(words)-1])
	owner := ""
	if len(words) > 1 {
		owner = topic(words[len(words)-2])
	}
	var tops, members, owned, known []string
	for _, entry := range Entries() {
		known = append(known, topic(entry.Name))
		isInstance := strings.HasPrefix(entry.Text, entry.Name+": ") // its class says it all
		if topic(entry.Name) == wanted && !isInstance {
			tops = append(tops, entry.Text)
		}
		for _, member := range entry.Members {
			known = append(known, member.Name)
			if topic(member.Name) != wanted {
				continue
			}
			text := "class " + entry.Name + ":\n" + member.Text
			members = append(members, text)
			if topic(entry.Name) == owner {
				owned = append(owned, text)
			}
		}
	}
	switch {
	case len(owned) > 0: // ctx.human is of little use without the class Human
		return strings.Join(append(owned, classesAmong(tops)...), "\n"), nil
	case len(tops)+len(members) > 0:
		return strings.Join(append(tops, members...), "\n"), nil
	}
	slices.Sort(known)
	if hint := suggest.Hint(wanted, slices.Compact(known)); strings.HasPrefix(hint, "did you mean") {
		return "", fmt.Errorf("the flow API has no %q; %s", name, hint)
	}
	return "", fmt.Errorf("the flow API has no %q; `hmz flow api` prints all of it", name)
}

func classesAmong(texts []string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return !strings.HasPrefix(text, "class ") })
}
