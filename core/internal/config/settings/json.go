package settings

import (
	"bytes"
	"encoding/json"

	"gopkg.in/yaml.v3"
)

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
	switch node = resolve(node); node.Kind {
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
	var value any = node.Value // so that a date, say, stays as it is written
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
