package settings

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/bytesize"
)

// A field is a struct's field that a key of the file fills. The tag `yaml` names
// the key, and the field's type says how the value is read: see decodeField. The
// tag `as` chooses another way for that type.
//
// yaml.Unmarshal is not used, since it offers no near miss for an unknown key,
// and its errors repeat the value, which may be a secret.
type field struct {
	key    string
	as     string
	target any // a pointer to the field
}

// fieldsOf returns the tagged fields of the structs that it is given pointers to, in order.
func fieldsOf(structs ...any) (fields []field) {
	for _, pointer := range structs {
		value := reflect.ValueOf(pointer).Elem()
		for _, f := range reflect.VisibleFields(value.Type()) {
			if key := f.Tag.Get("yaml"); key != "" {
				fields = append(fields, field{key, f.Tag.Get("as"), value.FieldByIndex(f.Index).Addr().Interface()})
			}
		}
	}
	return fields
}

func keysOf(fields []field) (keys []string) {
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	return keys
}

// eachField visits each value of a mapping with the field that its key names.
// It returns all the errors, with one for each unknown key.
func (d *document) eachField(node *yaml.Node, fields []field, visit func(f field, value *yaml.Node) error) error {
	keys := keysOf(fields)
	return d.each(node, func(key, value *yaml.Node) error {
		at := slices.Index(keys, key.Value)
		if at < 0 {
			return d.misspelt(key, keys...)
		}
		return visit(fields[at], value)
	})
}

// decode reads a mapping into the struct that into points to. path is the mapping's
// name in errors, such as "roles.actor".
func (d *document) decode(path string, node *yaml.Node, into any) error {
	return d.eachField(node, fieldsOf(into), func(f field, value *yaml.Node) error {
		return d.decodeField(path, f, value)
	})
}

// decodeMap reads a mapping whose keys are names of the user's choosing.
func decodeMap[T any](d *document, node *yaml.Node, read func(name, body *yaml.Node) (T, error)) (map[string]T, error) {
	all := map[string]T{}
	err := d.each(node, func(name, body *yaml.Node) (err error) {
		all[name.Value], err = read(name, body)
		return err
	})
	return all, err
}

// decodeField reads the value of one key of the mapping that errors call parent.
func (d *document) decodeField(parent string, f field, node *yaml.Node) (err error) {
	path := parent + "." + f.key
	if need := needOf(f, node); need != "" {
		return d.errorf(node, "%s: %s", path, need)
	}
	switch into := f.target.(type) {
	case *string:
		*into, err = d.word(node)
	case *[]string:
		*into, err = d.list(f.as, node)
	case **bool:
		if node.Decode(into) != nil {
			return d.errorf(node, "%s must be true or false", path)
		}
	case *map[string]string:
		*into, err = decodeMap(d, node, func(_, value *yaml.Node) (string, error) { return d.word(value) })
	case encoding.TextUnmarshaler:
		if err := into.UnmarshalText([]byte(node.Value)); err != nil {
			return d.errorf(node, "%w", err)
		}
	case **Value:
		*into, err = d.token(path, node)
	case *Variables:
		*into, err = d.variablesAs(f.as, path, node)
	case *map[string]MCPServer:
		*into, err = decodeMap(d, node, func(name, body *yaml.Node) (MCPServer, error) { return d.mcpServer(path, name, body) })
	default:
		if err := setAmount(into, node.Value); err != nil {
			return d.errorf(node, "%s: %w", f.key, err)
		}
	}
	return err
}

// needOf says what a field needs, if node has the wrong shape for it. It does not repeat the value, which may be a secret.
func needOf(f field, node *yaml.Node) string {
	holdsMore := slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !isWord(resolve(child)) })
	switch f.target.(type) {
	case *string:
		if !isWord(node) {
			return "a single value is needed here"
		}
	case *[]string:
		if node.Kind == yaml.MappingNode || holdsMore {
			return "a single value is needed here, or a list of them, as [a, b]"
		}
	case *map[string]string, *Variables:
		if node.Kind != yaml.MappingNode && !isNull(node) {
			return "`key: value` lines are needed here, or a mapping, as {NAME: value}"
		}
	}
	return ""
}

// list reads a list of words. A "command" may also be one line, and "ids" may be separated by commas or spaces.
func (d *document) list(as string, node *yaml.Node) ([]string, error) {
	if as == "command" {
		return d.command(node)
	}
	words, err := d.words(node)
	if as == "ids" {
		words = strings.FieldsFunc(strings.Join(words, ","), func(c rune) bool { return c == ',' || c == ' ' })
	}
	return words, err
}

// setAmount reads a count, a number, a size in bytes or a duration, by the type that target points to.
func setAmount(target any, text string) (err error) {
	switch into := target.(type) {
	case *int:
		*into, err = strconv.Atoi(text)
		if err != nil || *into < 0 {
			return errors.New("write a whole number from 0")
		}
	case *float64:
		*into, err = strconv.ParseFloat(text, 64)
		if inRange := *into >= 0 && *into < 1e9; err != nil || !inRange {
			return errors.New("write a number from 0")
		}
		return budget.CheckNumber(text)
	case *int64:
		if *into, err = bytesize.Parse(text); err != nil {
			return err
		}
		return budget.CheckNumber(text)
	case *time.Duration:
		if text != "0" {
			*into, err = budget.ParseDuration(text)
		}
	default:
		return fmt.Errorf("a field of the type %T cannot be read", target)
	}
	return err
}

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
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") { // YAML would take the != of "!= 2" for a tag, and keep only the 2
		return "", m.d.errorf(node, "YAML takes %.80q for a tag; put the value in quotes", node.Tag)
	}
	word, err := m.d.word(node)
	return strings.TrimSpace(word), err
}
