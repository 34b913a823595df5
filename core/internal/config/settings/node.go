package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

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

// isBlank reports whether a node is null or "".
func isBlank(node *yaml.Node) bool {
	return isNull(node) || node.Kind == yaml.ScalarNode && node.Value == ""
}

// isWord reports whether a node is a single value, and not null.
func isWord(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && !isNull(node) }

// entries returns a mapping's own pairs in order, then those that it merges in
// with <<. A null counts as an empty mapping.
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
				// pending is a stack, and YAML lets the first of the merged mappings win.
				for _, merged := range slices.Backward(value.Content) {
					pending = append(pending, merged)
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
	node = resolve(node)
	if !isWord(node) {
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

// member returns the node that a chain of keys leads to, or a zero node if there is none.
func (d *document) member(keys ...string) (*yaml.Node, error) {
	node := d.root
	for _, key := range keys {
		pairs, err := d.entries(node)
		at := slices.IndexFunc(pairs, func(pair entry) bool { return pair.key.Value == key })
		if at < 0 {
			return &yaml.Node{}, err
		}
		node = pairs[at].value
	}
	return node, nil
}

// text returns a value as it would be typed after -p key=: a scalar as it is
// written, a list or a mapping as JSON.
func (d *document) text(node *yaml.Node) (string, error) {
	if node.Kind == yaml.ScalarNode {
		return node.Value, nil
	}
	var out bytes.Buffer
	err := d.writeJSON(&out, node)
	return out.String(), err
}

func (d *document) writeJSON(out *bytes.Buffer, node *yaml.Node) error {
	node = resolve(node)
	switch node.Kind {
	case yaml.MappingNode:
		return d.writeObject(out, node)
	case yaml.SequenceNode:
		out.WriteByte('[')
		for i, item := range node.Content {
			if i > 0 {
				out.WriteByte(',')
			}
			if err := d.writeJSON(out, item); err != nil {
				return err
			}
		}
		return out.WriteByte(']')
	default:
		return d.writeScalar(out, node)
	}
}

func (d *document) writeObject(out *bytes.Buffer, node *yaml.Node) error {
	pairs, err := d.entries(node)
	if err != nil {
		return err
	}
	out.WriteByte('{')
	for i, pair := range pairs {
		if i > 0 {
			out.WriteByte(',')
		}
		key, _ := json.Marshal(pair.key.Value) // a string cannot fail
		out.Write(append(key, ':'))
		if err := d.writeJSON(out, pair.value); err != nil {
			return err
		}
	}
	return out.WriteByte('}')
}

func (d *document) writeScalar(out *bytes.Buffer, node *yaml.Node) error {
	var value any = node.Value // a date, for example, stays the text that was written
	var err error
	switch node.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		err = node.Decode(&value)
	}
	encoded, jsonErr := json.Marshal(value)
	if err != nil || jsonErr != nil {
		return d.errorf(node, "JSON has no value like %.80s; put it in quotes", node.Value)
	}
	out.Write(encoded)
	return nil
}
