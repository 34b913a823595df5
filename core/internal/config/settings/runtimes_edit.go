package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/secret"
)

// AddRuntime saves a new runtime from key=value words. A list's key may repeat,
// a mapping takes key.name=value, and either takes YAML's [a, b] or {a: b}.
func AddRuntime(backend, name string, pairs []string) error {
	b, err := findBackend(backend)
	if err != nil {
		return err
	}
	body := &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range pairs {
		if err := setPair(body, pair); err != nil {
			return err
		}
	}
	added, err := new(document).runtime(b, scalar(name), body)
	if err != nil { // the words came from no file, so the line numbers mean nothing
		return errors.New(strings.NewReplacer(":0: ", "", ":1: ", "").Replace(err.Error()))
	}
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		if _, err := s.Runtime(backend, name); err == nil {
			return fmt.Errorf("%s exists; edit it in %s, or remove it first", added, s.doc.path)
		}
		if _, err := s.FallbacksOf(added); err != nil {
			return err
		}
		if dependent, ok := added.BackendOptions.(DependentOptions); ok {
			if err := dependent.CheckUses(s); err != nil {
				return err
			}
		}
		named.Content = append(named.Content, scalar(name), body)
		return nil
	})
}

// runtimeField returns a pointer of the type that holds key, in whichever backend takes it, or nil.
func runtimeField(key string) any {
	for _, b := range backends {
		for _, f := range fieldsOf(&Runtime{}, b.NewOptions()) {
			if f.key == key {
				return f.target
			}
		}
	}
	return nil
}

// setPair adds one key=value word to the mapping body.
func setPair(body *yaml.Node, pair string) error {
	key, text, found := strings.Cut(pair, "=")
	if !found {
		return fmt.Errorf("%.80q is not KEY=VALUE", secret.HideKeys(pair))
	}
	key, member, nested := strings.Cut(key, ".")
	value := plainScalar(text)
	field := runtimeField(key)
	_, isList := field.(*[]string)
	_, isVariables := field.(*Variables)
	_, isText := field.(*string)
	if !isText && (!nested || isVariables) && (strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")) {
		var parsed yaml.Node
		if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
			return fmt.Errorf("%s: write a list as [a, b] and a mapping as {a: b}", key)
		}
		value = parsed.Content[0]
	} else if isNull(value) { // YAML would read the ~ of workdir=~ as null
		value = scalar(text)
	}
	switch {
	case nested:
		body = section(body, key, yaml.MappingNode)
		key = member
	case isList && value.Kind == yaml.ScalarNode:
		appendToList(body, key, value)
		return nil
	}
	if indexOf(body, key) >= 0 {
		return fmt.Errorf("%.80s is given twice; keep one", key)
	}
	body.Content = append(body.Content, scalar(key), value)
	return nil
}

// An ImportedRuntime is a runtime that a backend found in another program's files.
type ImportedRuntime struct {
	Name string
	Keys [][2]string // each key with its text, in the order to write them
}

// ImportRuntimes saves the runtimes that choose returns. It calls choose with
// those that are saved already, while other writers are locked out.
func ImportRuntimes(backend string, choose func(saved []Runtime) []ImportedRuntime) error {
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		for _, imported := range choose(s.Runtimes) {
			body := section(named, imported.Name, yaml.MappingNode)
			for _, pair := range imported.Keys {
				put(body, pair[0], scalar(pair[1]))
			}
		}
		return nil
	})
}

// RemoveRuntime deletes a saved runtime, unless another names it.
func RemoveRuntime(backend, name string) error {
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		r, err := s.Runtime(backend, name)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(s.Runtimes, func(other Runtime) bool { return other.uses(r) }); i >= 0 {
			return fmt.Errorf("%s names %s; change or remove that one first", s.Runtimes[i], r)
		}
		if indexOf(named, name) < 0 {
			return fmt.Errorf("%s has no entry of its own in %s", r, s.doc.path)
		}
		drop(named, name)
		return nil
	})
}

// editRuntimes lets change edit the mapping runtimes.<backend>, and removes the mapping if it ends up empty.
func editRuntimes(backend string, change func(s *Settings, named *yaml.Node) error) error {
	return update(func(root *yaml.Node) error {
		s, err := Load() // update holds the lock, so this reads what root holds
		if err != nil {
			return err
		}
		all := section(root, "runtimes", yaml.MappingNode)
		named := section(all, backend, yaml.MappingNode)
		err = change(s, named)
		dropEmpty(all, backend)
		dropEmpty(root, "runtimes")
		return err
	})
}
