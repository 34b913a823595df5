package settings

import (
	"errors"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/suggest"
)

const mergeTag = "!!merge"

// An entry is one pair of a mapping, with aliases followed.
type entry struct{ key, value *yaml.Node }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// entries returns a mapping's own pairs in order, then those that << brings.
// A null is an empty mapping.
func (d *document) entries(node *yaml.Node) ([]entry, error) {
	var all []entry
	seen := map[string]bool{}
	for pending := []*yaml.Node{node}; len(pending) > 0; {
		mapping := resolve(pending[len(pending)-1])
		pending = pending[:len(pending)-1]
		if mapping.Kind != yaml.MappingNode && !isNull(mapping) {
			return nil, d.errorf(mapping, "`key: value` lines are needed here")
		}
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			key, value := resolve(mapping.Content[i]), resolve(mapping.Content[i+1])
			switch {
			case key.Kind != yaml.ScalarNode:
				return nil, d.errorf(key, "a key cannot be a list or a mapping; put it in quotes")
			case key.Tag == mergeTag && value.Kind == yaml.SequenceNode:
				for j := range value.Content { // the first is taken first, and wins
					pending = append(pending, value.Content[len(value.Content)-1-j])
				}
			case key.Tag == mergeTag:
				pending = append(pending, value)
			case !seen[key.Value]:
				seen[key.Value] = true
				all = append(all, entry{key, value})
			}
		}
	}
	return all, nil
}

// each visits every pair of a mapping and gathers the errors.
func (d *document) each(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	pairs, err := d.entries(node)
	faults := []error{err}
	for _, pair := range pairs {
		faults = append(faults, visit(pair.key, pair.value))
	}
	return errors.Join(faults...)
}

// word returns a single value as it is written, so that 2.10 stays 2.10.
func (d *document) word(node *yaml.Node) (string, error) {
	if node = resolve(node); node.Kind != yaml.ScalarNode || isNull(node) {
		return "", d.errorf(node, "a single value is needed here")
	}
	return node.Value, nil
}

// words reads a list. A single value is a list of one, and a null is empty.
func (d *document) words(node *yaml.Node) (words []string, err error) {
	items := node.Content
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		items = []*yaml.Node{node}
	}
	for _, item := range items {
		word, err := d.word(item)
		if err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	return words, nil
}

func (d *document) misspelt(key *yaml.Node, known ...string) error {
	return d.errorf(key, "unknown key %.80q; %s", key.Value, suggest.Hint(key.Value, known))
}
