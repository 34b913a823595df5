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
	if err := checkBackend(backend); err != nil {
		return err
	}
	body := &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range pairs {
		if err := setPair(body, pair); err != nil {
			return err
		}
	}
	added, err := new(document).runtime(backend, scalar(name), body)
	if err != nil { // these words are in no file, so their place is left out
		return errors.New(strings.NewReplacer(":0: ", "", ":1: ", "").Replace(err.Error()))
	}
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		if _, err := s.Runtime(backend, name); err == nil {
			return fmt.Errorf("%s exists; edit it in %s, or remove it first", added, s.doc.path)
		}
		if _, err := s.FallbacksOf(added); err != nil {
			return err
		}
		if host, found := strings.CutPrefix(added.Endpoint, "ssh:"); found && !strings.HasPrefix(host, "//") {
			if _, err := s.Runtime(SSH, host); err != nil {
				return fmt.Errorf("endpoint: %w", err)
			}
		}
		named.Content = append(named.Content, scalar(name), body)
		return nil
	})
}

func setPair(body *yaml.Node, pair string) error {
	key, text, found := strings.Cut(pair, "=")
	if !found {
		return fmt.Errorf("%.80q is not KEY=VALUE", secret.HideKeys(pair))
	}
	key, member, nested := strings.Cut(key, ".")
	value, field := &yaml.Node{Kind: yaml.ScalarNode, Value: text}, new(Runtime).field(key)
	_, isList := field.(*[]string)
	_, isVariables := field.(*Variables)
	_, isText := field.(*string)
	if !isText && (!nested || isVariables) && (strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")) {
		var parsed yaml.Node
		if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
			return fmt.Errorf("%s: write a list as [a, b] and a mapping as {a: b}", key)
		}
		value = parsed.Content[0]
	} else if isNull(value) { // such as workdir=~
		value = scalar(text)
	}
	switch {
	case nested:
		body, key = section(body, key, yaml.MappingNode), member
	case isList && value.Kind == yaml.ScalarNode:
		list := section(body, key, yaml.SequenceNode)
		list.Content, list.Style = append(list.Content, value), yaml.FlowStyle
		return nil
	}
	if indexOf(body, key) >= 0 {
		return fmt.Errorf("%.80s is given twice; keep one", key)
	}
	body.Content = append(body.Content, scalar(key), value)
	return nil
}

// ImportHosts saves each Host of an ssh config that is no runtime yet, and returns those.
// Only the alias is kept, so the config stays the one place that says how to connect.
func ImportHosts(aliases []string, config string) (added []Runtime, err error) {
	err = editRuntimes(SSH, func(s *Settings, named *yaml.Node) error {
		for _, alias := range aliases {
			if slices.ContainsFunc(slices.Concat(s.Runtimes, added), func(r Runtime) bool {
				return r.Backend == SSH && (r.Name == alias || r.Alias == alias && r.Config == config)
			}) {
				continue
			}
			body := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("alias"), scalar(alias), scalar("made"), scalar("imported")}}
			if config != "" {
				body.Content = append(body.Content, scalar("config"), scalar(config))
			}
			named.Content = append(named.Content, scalar(alias), body)
			added = append(added, Runtime{Backend: SSH, Name: alias, Alias: alias, Config: config, Made: "imported"})
		}
		return nil
	})
	return added, err
}

// RemoveRuntime deletes a saved runtime, unless another names it.
func RemoveRuntime(backend, name string) error {
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		r, err := s.Runtime(backend, name)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(s.Runtimes, func(other Runtime) bool { return other.Names(r) }); i >= 0 {
			return fmt.Errorf("%s names %s; change or remove that one first", s.Runtimes[i], r)
		}
		if indexOf(named, name) < 0 {
			return fmt.Errorf("%s has no entry of its own in %s", r, s.doc.path)
		}
		drop(named, name)
		return nil
	})
}

// editRuntimes hands change the mapping runtimes.<backend>, and drops it if it ends up empty.
func editRuntimes(backend string, change func(s *Settings, named *yaml.Node) error) error {
	return update(func(root *yaml.Node) error {
		s, err := Load() // under the lock, so it is what root holds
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
