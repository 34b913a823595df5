package settings

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// A Mapping is a YAML file that another package defines, read with the same checks
// and errors as the settings. Values stay text, so 1.10 and 0123 keep their digits.
type Mapping struct {
	d      *document
	values map[string]*yaml.Node
}

// ParseMapping reads text, which came from a file of at most limit bytes.
func ParseMapping(path string, text []byte, limit int64) (Mapping, error) {
	d, err := parseDocument(path, text, limit)
	if err != nil {
		return Mapping{}, err
	}
	values, err := decodeMap(d, d.root, func(_, value *yaml.Node) (*yaml.Node, error) { return value, nil })
	return Mapping{d, values}, err
}

// Word returns a key's single value, or "" if it has none.
func (m Mapping) Word(key string) (string, error) {
	if node := m.values[key]; node != nil && !isNull(node) {
		return m.plain(node)
	}
	return "", nil
}

// Pairs returns the mapping of single values under key.
func (m Mapping) Pairs(key string) (map[string]string, error) {
	node := m.values[key]
	if node == nil || node.Kind == yaml.SequenceNode && len(node.Content) == 0 {
		return map[string]string{}, nil
	}
	return decodeMap(m.d, node, func(_, value *yaml.Node) (string, error) { return m.plain(value) })
}

func (m Mapping) plain(node *yaml.Node) (string, error) {
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") { // "!= 2" would read as 2
		return "", m.d.errorf(node, "YAML takes %.80q for a tag; put the value in quotes", node.Tag)
	}
	word, err := m.d.word(node)
	return strings.TrimSpace(word), err
}
