package starlib

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"gopkg.in/yaml.v3"

	"hmz.local/sdk/plugin/failure"
)

const (
	maxYAML      = 4 << 20
	maxYAMLDepth = 200
	// maxYAMLValues bounds what aliases, or a list that is held many times, can expand to.
	maxYAMLValues = 1_000_000
)

func yamlFunctions() map[string]function {
	return map[string]function{"decode": decodeYAML, "decode_all": decodeAllYAML, "encode": encodeYAML}
}

// decodeYAML is decode(text, default =). The default stands in for text that is no YAML, but never for a limit.
func decodeYAML(c call) (starlark.Value, error) {
	var text string
	var fallback starlark.Value
	if err := c.unpack("text", &text, "default?", &fallback); err != nil {
		return nil, err
	}
	documents, err := (&yamlWalk{call: c}).documents(text)
	if err == nil && len(documents) > 1 {
		err = fmt.Errorf("the text has %d documents; use yaml.decode_all", len(documents))
	}
	switch {
	case err != nil && fallback != nil && failure.KindOf(err) != failure.Limit:
		return fallback, nil
	case err != nil:
		return nil, c.errorf("%w", err)
	case len(documents) == 0:
		return starlark.None, nil
	}
	return documents[0], nil
}

// decodeAllYAML is decode_all(text).
func decodeAllYAML(c call) (starlark.Value, error) {
	var text string
	if err := c.unpack("text", &text); err != nil {
		return nil, err
	}
	documents, err := (&yamlWalk{call: c}).documents(text)
	if err != nil {
		return nil, c.errorf("%w", err)
	}
	return starlark.NewList(documents), nil
}

// A yamlWalk converts between YAML's nodes and values, within the limits.
type yamlWalk struct {
	call
	values int
}

// visit counts one value.
func (w *yamlWalk) visit(depth int) error {
	w.values++
	switch {
	case depth > maxYAMLDepth:
		return failure.New(failure.Limit, "it is nested more than %d deep, or holds itself", maxYAMLDepth)
	case w.values > maxYAMLValues:
		return failure.New(failure.Limit, "it has more than %d values; take a part of it", maxYAMLValues)
	}
	return w.spend(1)
}

func (w *yamlWalk) documents(text string) (documents []starlark.Value, err error) {
	if len(text) > maxYAML {
		return nil, failure.New(failure.Limit, "the text is longer than %d MiB; take a part of it", maxYAML>>20)
	}
	if err := w.spend(len(text)); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
		value, err := w.value(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, value)
	}
}

func (w *yamlWalk) value(node *yaml.Node, depth int) (starlark.Value, error) {
	if err := w.visit(depth); err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return w.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return w.dict(node, depth)
	case yaml.SequenceNode:
		items := make([]starlark.Value, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = w.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return starlark.NewList(items), nil
	default:
		if err := w.spend(len(node.Value) / 16); err != nil { // through aliases, a long one is read many times
			return nil, err
		}
		return scalarValue(node)
	}
}

// scalarValue leaves a date, and whatever has a tag of the file's own, as a string.
func scalarValue(node *yaml.Node) (starlark.Value, error) {
	const longestInt = 4000
	tag := node.ShortTag()
	if !slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, tag) {
		return starlark.String(node.Value), nil
	}
	var decoded any
	if err := node.Decode(&decoded); err != nil {
		return nil, fmt.Errorf("line %d: %.40q is no %s", node.Line, node.Value, tag)
	}
	switch decoded := decoded.(type) {
	case bool:
		return starlark.Bool(decoded), nil
	case int:
		return starlark.MakeInt(decoded), nil
	case uint64:
		return starlark.MakeUint64(decoded), nil
	case float64:
		// The parser takes an integer of more than 64 bits for a float.
		if node.Style&yaml.TaggedStyle == 0 && len(node.Value) < longestInt {
			if whole, ok := new(big.Int).SetString(node.Value, 10); ok {
				return starlark.MakeBigInt(whole), nil
			}
		}
		return starlark.Float(decoded), nil
	}
	return starlark.None, nil
}

// dict keeps the order of the keys. Those that << merges in come last, and replace none.
func (w *yamlWalk) dict(node *yaml.Node, depth int) (starlark.Value, error) {
	dict := starlark.NewDict(len(node.Content) / 2)
	var merged []starlark.Value
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := w.value(pair[0], depth+1)
		if err != nil {
			return nil, err
		}
		value, err := w.value(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		if pair[0].ShortTag() == "!!merge" {
			if several, isList := value.(*starlark.List); isList {
				merged = slices.AppendSeq(merged, several.Elements())
			} else {
				merged = append(merged, value)
			}
			continue
		}
		size := dict.Len()
		if dict.SetKey(key, value) != nil {
			return nil, fmt.Errorf("line %d: a %s cannot be a key", pair[0].Line, key.Type())
		}
		if dict.Len() == size {
			return nil, fmt.Errorf("line %d: the key %.40s is there twice", pair[0].Line, key)
		}
	}
	for _, source := range merged {
		more, ok := source.(*starlark.Dict)
		if !ok {
			return nil, fmt.Errorf("line %d: << takes a mapping, or a list of them", node.Line)
		}
		if err := w.spend(more.Len()); err != nil {
			return nil, err
		}
		for key, value := range more.Entries() {
			if _, taken, _ := dict.Get(key); !taken {
				_ = dict.SetKey(key, value) // it is a key of another dict
			}
		}
	}
	return dict, nil
}

// encodeYAML is encode(value).
func encodeYAML(c call) (starlark.Value, error) {
	var value starlark.Value
	if err := c.unpack("value", &value); err != nil {
		return nil, err
	}
	node, err := (&yamlWalk{call: c}).node(value, 0)
	if err != nil {
		return nil, c.errorf("%w", err)
	}
	var text textBuilder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(node); err != nil {
		return nil, c.errorf("%w", err)
	}
	if err := encoder.Close(); err != nil {
		return nil, c.errorf("%w", err)
	}
	return starlark.String(text.String()), nil
}

func (w *yamlWalk) node(value starlark.Value, depth int) (*yaml.Node, error) {
	if err := w.visit(depth); err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode}
	var children []starlark.Value
	switch value := value.(type) {
	case starlark.NoneType:
		node.Value = "null"
	case starlark.Bool, starlark.Int:
		node.Value = strings.ToLower(value.String())
	case starlark.Float:
		node.Value = yamlFloat(float64(value))
	case starlark.String:
		if err := w.spend(len(value)); err != nil {
			return nil, err
		}
		return stringNode(string(value))
	case *starlark.Dict:
		node.Kind = yaml.MappingNode
		for key, item := range value.Entries() {
			children = append(children, key, item)
		}
	case *starlark.List, starlark.Tuple, *starlark.Set:
		node.Kind = yaml.SequenceNode
		children = slices.Collect(starlark.Elements(value.(starlark.Iterable))) //nolint:forcetypeassert // all three are
	default:
		return nil, fmt.Errorf("a value of type %s has no YAML form; give dicts, lists, strings, numbers, bools and None", value.Type())
	}
	for _, child := range children {
		encoded, err := w.node(child, depth+1)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, encoded)
	}
	return node, nil
}

// yamlFloat always writes a point, without which a reader of YAML 1.1 sees a string.
func yamlFloat(x float64) string {
	switch {
	case math.IsNaN(x):
		return ".nan"
	case math.IsInf(x, 1):
		return ".inf"
	case math.IsInf(x, -1):
		return "-.inf"
	}
	mantissa, exponent := cutExponent(spec{precision: -1}.float(x))
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	return mantissa + exponent
}

// stringNode quotes what the encoder itself would not: text that YAML 1.1 takes for a bool, a time of day or a
// merge, and text that a block would not give back as it is.
func stringNode(text string) (*yaml.Node, error) {
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("%.40q is not UTF-8, so YAML cannot hold it", text)
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	isOldWord := slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "<<", "="}, strings.ToLower(text))
	isOldNumber := strings.Trim(text, "0123456789:._+-") == ""
	if isOldWord || isOldNumber || strings.TrimLeft(text, " \t\n") != text || strings.ContainsAny(text, "\r\u0085\u2028\u2029") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node, nil
}
