package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/fsutil/textfile"
)

// A document is a YAML file whose top level is a mapping.
type document struct {
	path     string
	source   string
	node     yaml.Node  // the whole file, with its comments
	root     *yaml.Node // the mapping
	preamble []byte     // the text of a file that has only comments, which the parser would drop
}

// readDocument reads a missing or empty file as an empty mapping.
func readDocument(path string, limit int64) (*document, error) {
	text, err := textfile.Read(path, limit)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseDocument(path, text, limit)
}

func parseDocument(path string, text []byte, limit int64) (*document, error) {
	d := &document{path: path, source: string(text)}
	var second yaml.Node
	if err := decodeTwo(text, &d.node, &second); err != nil {
		return nil, d.blameStray(d.syntaxError(text, err))
	}
	if len(second.Content) > 0 && !isNull(second.Content[0]) {
		return nil, d.errorf(&second, "a second YAML document begins here; remove the ---")
	}
	if d.node.IsZero() {
		d.node = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		if comments := bytes.TrimSpace(text); len(comments) > 0 {
			d.preamble = fmt.Appendf(nil, "%s\n", comments)
		}
	}
	d.root = d.node.Content[0]
	if isNull(d.root) {
		makeEmpty(d.root, yaml.MappingNode)
	}
	if d.root.Kind != yaml.MappingNode {
		return nil, d.blameStray(d.errorf(d.root, "the file must hold `key: value` lines"))
	}
	// Each node counts as its text plus one byte, so twice the limit is enough
	// for any file without aliases.
	_, err := d.weigh(d.root, 2*limit, map[*yaml.Node]int64{})
	return d, err
}

func decodeTwo(text []byte, first, second *yaml.Node) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(first)
	if err == nil {
		err = decoder.Decode(second)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// syntaxError adds the file and line to a parser's error. The parser names no line
// for an error on line 1, a bad byte or an unknown anchor. The line is then found
// by searching for the shortest start of the text that fails in the same way.
func (d *document) syntaxError(text []byte, cause error) error {
	line, message := cutLine(cause.Error())
	if line == 0 {
		lines := bytes.SplitAfter(text, []byte("\n"))
		line = 1 + sort.Search(len(lines)-1, func(i int) bool {
			err := decodeTwo(bytes.Join(lines[:i+1], nil), new(yaml.Node), new(yaml.Node))
			return err != nil && err.Error() == cause.Error()
		})
	}
	return fmt.Errorf("%s:%d: %s; mend the YAML there or just below", d.path, line, message)
}

// blameStray looks for text that is often pasted by mistake, such as a tab or a
// Markdown fence, and reports the first before fault, whose own line is often wrong
// then. fault is kept, since the text may be harmless.
func (d *document) blameStray(fault error) error {
	number := 0
	for text := range strings.Lines(d.source) {
		number++
		body := strings.TrimLeft(text, " \t")
		var cause string
		switch {
		case strings.HasPrefix(body, "#"):
			continue
		case strings.HasPrefix(text, "<<<<<<< "):
			cause = "git left a merge conflict here; resolve it"
		case strings.HasPrefix(text, "```"):
			cause = "a Markdown fence (```) is not YAML; remove the line"
		case strings.Contains(text[:len(text)-len(body)], "\t"):
			cause = "the line is indented with a tab; use spaces"
		case strings.Contains(body, "\u00a0"):
			cause = "the line holds a no-break space (U+00A0); use a plain space"
		default:
			continue
		}
		return fmt.Errorf("%s:%d: %s\n%w", d.path, number, cause, fault)
	}
	return fault
}

// cutLine takes "yaml: line 3: message" apart. The line is 0 if none is named.
func cutLine(text string) (line int, message string) {
	text = strings.TrimPrefix(text, "yaml: ")
	number, message, _ := strings.Cut(strings.TrimPrefix(text, "line "), ": ")
	if line, err := strconv.Atoi(number); err == nil {
		return line, message
	}
	return 0, text
}

// weigh returns the size of node with its aliases expanded. It refuses a size over
// most, an alias loop and a repeated key, so that later walks need not check for
// them. anchors holds the size of each anchored node that has been weighed.
func (d *document) weigh(node *yaml.Node, most int64, anchors map[*yaml.Node]int64) (int64, error) {
	if node.Kind == yaml.AliasNode {
		weight, closed := anchors[node.Alias]
		if !closed {
			return 0, d.errorf(node, "the alias *%s is inside its own anchor; write the value out", node.Value)
		}
		return weight, nil
	}
	if err := d.checkKeys(node); err != nil {
		return 0, err
	}
	total := 1 + int64(len(node.Value))
	for _, child := range node.Content {
		weight, err := d.weigh(child, most, anchors)
		if err != nil {
			return 0, err
		}
		total += weight
		if total > most {
			return 0, d.errorf(child, "aliases expand the file to over %d MiB; use fewer", most>>20)
		}
	}
	if node.Anchor != "" {
		anchors[node] = total
	}
	return total, nil
}

func (d *document) checkKeys(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if line, repeated := lines[key.Value]; repeated && key.Kind == yaml.ScalarNode {
			return d.errorf(key, "%.80q is already set on line %d; keep one", key.Value, line)
		}
		lines[key.Value] = key.Line
	}
	return nil
}

func (d *document) errorf(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", d.path, at.Line, fmt.Errorf(format, args...))
}

func (d *document) encode() ([]byte, error) {
	untagMerges(d.root)
	return appendYAML(d.preamble, &d.node)
}

// appendYAML appends value to text as YAML, indented by two spaces.
func appendYAML(text []byte, value any) ([]byte, error) {
	out := bytes.NewBuffer(text)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// untagMerges keeps the encoder from writing each << as "!!merge <<".
func untagMerges(node *yaml.Node) {
	if node.Tag == mergeTag {
		node.Tag = ""
	}
	for _, child := range node.Content {
		untagMerges(child)
	}
}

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
	if d == nil { // as in the zero Settings
		return &yaml.Node{}, nil
	}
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
	return d.asJSON(node)
}

// asJSON keeps a mapping's keys in the file's order, which json.Marshal of a map would not.
func (d *document) asJSON(node *yaml.Node) (string, error) {
	node = resolve(node)
	var parts []string
	switch node.Kind {
	case yaml.MappingNode:
		pairs, err := d.entries(node)
		for _, pair := range pairs {
			key, _ := json.Marshal(pair.key.Value) // a string cannot fail
			value, err := d.asJSON(pair.value)
			if err != nil {
				return "", err
			}
			parts = append(parts, string(key)+":"+value)
		}
		return "{" + strings.Join(parts, ",") + "}", err
	case yaml.SequenceNode:
		for _, item := range node.Content {
			value, err := d.asJSON(item)
			if err != nil {
				return "", err
			}
			parts = append(parts, value)
		}
		return "[" + strings.Join(parts, ",") + "]", nil
	}
	var value any = node.Value // a date, for example, stays the text that was written
	var err error
	switch node.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		err = node.Decode(&value)
	}
	encoded, jsonErr := json.Marshal(value)
	if err != nil || jsonErr != nil {
		return "", d.errorf(node, "JSON has no value like %.80s; put it in quotes", node.Value)
	}
	return string(encoded), nil
}
