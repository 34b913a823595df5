package settings

import (
	"cmp"
	"strings"

	"gopkg.in/yaml.v3"
)

// A Mapping is another package's YAML file, read as the settings are. Each
// value is the text that was written, so 1.10 and 0123 keep their digits.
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
	m := Mapping{d, map[string]*yaml.Node{}}
	return m, d.each(d.root, func(key, value *yaml.Node) error {
		m.values[key.Value] = value
		return nil
	})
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
	pairs, node := map[string]string{}, cmp.Or(m.values[key], &yaml.Node{})
	if node.IsZero() || node.Kind == yaml.SequenceNode && len(node.Content) == 0 {
		return pairs, nil
	}
	return pairs, m.d.each(node, func(key, value *yaml.Node) (err error) {
		pairs[key.Value], err = m.plain(value)
		return err
	})
}

func (m Mapping) plain(node *yaml.Node) (string, error) {
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") { // "!= 2" would read as 2
		return "", m.d.errorf(node, "YAML takes %.80q for a tag; put the value in quotes", node.Tag)
	}
	word, err := m.d.word(node)
	return strings.TrimSpace(word), err
}
