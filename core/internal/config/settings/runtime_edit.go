package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/secret"
)

// StrictOptions are [BackendOptions] that refuse more when they are saved than when they
// are read. A mistake that is in the file already then breaks only its own runtime.
type StrictOptions interface {
	// CheckNew judges options that are about to be saved.
	CheckNew() error
}

// vetRuntime reads a runtime that is about to be saved, and checks that the runtimes that it names exist.
func (s *Settings) vetRuntime(b Backend, name string, body *yaml.Node) error {
	r, err := new(document).runtime(b, scalar(name), body)
	if err != nil {
		return withoutLines(err)
	}
	if strict, ok := r.BackendOptions.(StrictOptions); ok {
		if err := strict.CheckNew(); err != nil {
			return err
		}
	}
	if _, err := s.FallbacksOf(r); err != nil {
		return err
	}
	if dependent, ok := r.BackendOptions.(DependentOptions); ok {
		return dependent.CheckUses(s)
	}
	return nil
}

// withoutLines takes the ":3: " off each line of an error about words that came from no file.
func withoutLines(err error) error {
	lines := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		if rest, found := strings.CutPrefix(line, ":"); found {
			_, lines[i] = cutLine(rest)
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}

// EditRuntime changes the keys of a saved runtime that the words name, and leaves the rest.
// The words are those of [AddRuntime]. key= removes a key, and key.name= one name of a mapping.
func EditRuntime(backend, name string, pairs []string) error {
	b, err := findBackend(backend)
	if err != nil {
		return err
	}
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		r, err := s.Runtime(backend, name)
		if err != nil {
			return err
		}
		if indexOf(named, name) < 0 || isShared(named, name) {
			return fmt.Errorf("%s has no entry that is only its own; edit it in %s", r, s.doc.path)
		}
		body := section(named, name, yaml.MappingNode)
		if err := applyPairs(s.doc, body, pairs); err != nil {
			return err
		}
		return s.vetRuntime(b, name, body)
	})
}

func applyPairs(d *document, body *yaml.Node, pairs []string) error {
	given := &yaml.Node{Kind: yaml.MappingNode}
	byMember := map[string]bool{} // the keys that the words change one name at a time
	for _, pair := range pairs {
		if err := setPair(given, pair); err != nil {
			return err
		}
		path, _, _ := strings.Cut(pair, "=")
		key, _, nested := strings.Cut(path, ".")
		byMember[key] = nested
	}
	for pair := range slices.Chunk(given.Content, 2) {
		key, value := pair[0].Value, pair[1]
		if isShared(body, key) || indexOf(body, key) < 0 && d.holds(body, key) {
			return fmt.Errorf("%s is shared with another entry by a YAML anchor; edit it in %s", key, d.path)
		}
		if !byMember[key] {
			putUnlessBlank(body, key, value)
			continue
		}
		members := section(body, key, yaml.MappingNode)
		if members.Kind != yaml.MappingNode {
			return fmt.Errorf("%s is no mapping; write %[1]s=VALUE", key)
		}
		for member := range slices.Chunk(value.Content, 2) {
			putUnlessBlank(members, member[0].Value, member[1])
		}
		dropEmpty(body, key)
	}
	return nil
}

// holds reports whether a mapping has a key, of its own or merged in.
func (d *document) holds(mapping *yaml.Node, key string) bool {
	pairs, _ := d.entries(mapping) // Load has checked the mapping
	return slices.ContainsFunc(pairs, func(pair entry) bool { return pair.key.Value == key })
}

// isShared reports whether a key's value is an anchor or an alias, so that a change to it would reach other entries.
func isShared(mapping *yaml.Node, key string) bool {
	at := indexOf(mapping, key)
	return at >= 0 && resolve(mapping.Content[at+1]).Anchor != ""
}

// putUnlessBlank sets a key, or removes it if the value is blank or a list of one blank.
func putUnlessBlank(mapping *yaml.Node, key string, value *yaml.Node) {
	if isBlank(value) || value.Kind == yaml.SequenceNode && len(value.Content) == 1 && isBlank(value.Content[0]) {
		drop(mapping, key)
		return
	}
	put(mapping, key, value)
}

// HoldsVariables reports whether a runtime's key holds variables, whose values may be secret.
func HoldsVariables(key string) bool {
	_, holds := runtimeField(key).(*Variables)
	return holds
}

// RuntimeTexts returns a saved runtime's keys as [EditRuntime] takes them, with what
// looks like a secret masked. Of the keys that hold variables it returns only the names.
func (s *Settings) RuntimeTexts(r Runtime) (texts map[string]string, variables map[string][]string) {
	texts, variables = map[string]string{}, map[string][]string{}
	// Load has checked the whole runtime, so these calls cannot fail.
	body, _ := s.doc.member("runtimes", r.Backend, r.Name)
	pairs, _ := s.doc.entries(body)
	for _, pair := range pairs {
		key := pair.key.Value
		switch {
		case isBlank(pair.value):
		case HoldsVariables(key):
			members, _ := s.doc.entries(pair.value)
			for _, member := range members {
				variables[key] = append(variables[key], member.key.Value)
			}
		default:
			text, _ := s.doc.text(pair.value)
			texts[key] = hideAssignments(text)
		}
	}
	return texts, variables
}

// hideAssignments masks the value of each NAME=value in text that is a secret, as after docker's -e.
func hideAssignments(text string) string {
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(` "'`, c) }) {
		parts := strings.Split(word, "=")
		for i := range len(parts) - 1 {
			if value := strings.Join(parts[i+1:], "="); secret.Holds(parts[i], value) {
				text = strings.ReplaceAll(text, parts[i]+"="+value, parts[i]+"=****")
			}
		}
	}
	return text
}
