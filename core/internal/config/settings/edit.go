package settings

import (
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
)

// section returns the mapping or list under key, which it makes if need be.
func section(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	at := indexOf(mapping, key)
	if at < 0 {
		at, mapping.Content = len(mapping.Content), append(mapping.Content, scalar(key), &yaml.Node{Kind: kind})
	}
	node := resolve(mapping.Content[at+1])
	if len(node.Content) == 0 {
		node.Kind, node.Tag, node.Value, node.Style = kind, "", "", 0
	}
	return node
}

func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// descend is [section] for a chain of mappings that loading has not checked.
func descend(node *yaml.Node, keys ...string) (*yaml.Node, error) {
	for _, key := range keys {
		if node = section(node, key, yaml.MappingNode); node.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("%s:%d: `key: value` lines are needed under %s; mend or remove it", fileName, node.Line, key)
		}
	}
	return node, nil
}

// put sets a key's value, and keeps the comment beside the old one.
func put(mapping *yaml.Node, key string, value *yaml.Node) {
	if at := indexOf(mapping, key); at >= 0 {
		value.LineComment, mapping.Content[at+1] = mapping.Content[at+1].LineComment, value
	} else {
		mapping.Content = append(mapping.Content, scalar(key), value)
	}
}

func drop(mapping *yaml.Node, key string) {
	if at := indexOf(mapping, key); at >= 0 {
		mapping.Content = slices.Delete(mapping.Content, at, at+2)
	}
}

func dropEmpty(mapping *yaml.Node, key string) {
	at := indexOf(mapping, key)
	if name := mapping.Content[at]; len(resolve(mapping.Content[at+1]).Content) == 0 && name.HeadComment+name.LineComment+name.FootComment == "" {
		mapping.Content = slices.Delete(mapping.Content, at, at+2)
	}
}
