package settings

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/sdk/plugin/failure"
)

const lockTimeout = 30 * time.Second

// update reads the settings afresh under the writers' lock, lets change edit
// the top-level mapping, and replaces the file. Comments, order and the keys
// that change leaves alone survive. On any error the file stays as it was.
func update(change func(root *yaml.Node) error) error {
	home, err := paths.Home()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(home, 0o777); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	// A writer that hangs must not shut the others out for good, so after the
	// timeout the write goes ahead without the lock. It is still atomic.
	lock, err := filelock.Hold(ctx, filepath.Join(home, "."+fileName+".lock"))
	if err == nil {
		defer lock.Close()
	} else if !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("cannot lock %s: %w", fileName, err)
	}
	return rewrite(filepath.Join(home, fileName), change)
}

func rewrite(path string, change func(root *yaml.Node) error) error {
	doc, err := readDocument(path, sizeLimit)
	if err != nil {
		return err
	}
	if len(doc.root.Content) == 0 {
		doc.root.Style = 0 // otherwise a file that held {} would stay on one line as it grows
	}
	comments := doc.comments()
	if err := change(doc.root); err != nil {
		return err
	}
	text, err := encodeLoadable(doc, comments)
	if err != nil {
		return fmt.Errorf("the settings were not changed, since the result could not be read: %w", err)
	}
	return atomicfile.Write(path, text, 0o600)
}

// encodeLoadable returns the text of the edited settings, or an error if Load would refuse it.
func encodeLoadable(doc *document, comments []comment) ([]byte, error) {
	text, err := doc.encode()
	if err != nil {
		return nil, err
	}
	written, err := parseDocument(doc.path, text, max(sizeLimit, int64(len(text))))
	if err != nil {
		return nil, err
	}
	text = restoreComments(doc, written, comments)
	if len(text) > sizeLimit {
		return nil, failure.New(failure.Limit, "%s would be over the limit of %d MiB", doc.path, sizeLimit>>20)
	}
	if string(text) != written.source {
		written, err = parseDocument(doc.path, text, sizeLimit)
	}
	if err != nil {
		return nil, err
	}
	_, err = newSettings(written)
	return text, err
}

// section returns the mapping or list under key, and adds an empty one if there is none.
func section(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	if indexOf(mapping, key) < 0 {
		put(mapping, key, &yaml.Node{Kind: kind})
	}
	node := resolve(mapping.Content[indexOf(mapping, key)+1])
	if len(node.Content) == 0 {
		makeEmpty(node, kind)
		node.Style = 0
	}
	return node
}

// makeEmpty turns a node without content into an empty mapping or list, and keeps its comments.
func makeEmpty(node *yaml.Node, kind yaml.Kind) {
	node.Kind = kind
	node.Tag = ""
	node.Value = ""
}

// appendToList adds an item to the list under key, which is written as [a, b].
func appendToList(mapping *yaml.Node, key string, item *yaml.Node) {
	list := section(mapping, key, yaml.SequenceNode)
	list.Content = append(list.Content, item)
	list.Style = yaml.FlowStyle
}

func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// scalar returns a node for text, which is quoted if YAML would take it for anything else.
func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// plainScalar returns a node whose type YAML infers, such as a number or a boolean.
func plainScalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// descend calls section for each key in turn. It is for parts of the file that
// Load does not check, so it returns an error if one is not a mapping.
func descend(node *yaml.Node, keys ...string) (*yaml.Node, error) {
	for _, key := range keys {
		node = section(node, key, yaml.MappingNode)
		if node.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("%s:%d: `key: value` lines are needed under %s; mend or remove it", fileName, node.Line, key)
		}
	}
	return node, nil
}

// put sets a key's value, and keeps the comment beside the old one.
func put(mapping *yaml.Node, key string, value *yaml.Node) {
	if at := indexOf(mapping, key); at >= 0 {
		value.LineComment = mapping.Content[at+1].LineComment
		mapping.Content[at+1] = value
	} else {
		mapping.Content = append(mapping.Content, scalar(key), value)
	}
}

func drop(mapping *yaml.Node, key string) {
	if at := indexOf(mapping, key); at >= 0 {
		mapping.Content = slices.Delete(mapping.Content, at, at+2)
	}
}

// dropEmpty removes a key that holds nothing, unless the user wrote a comment on it.
func dropEmpty(mapping *yaml.Node, key string) {
	at := indexOf(mapping, key)
	name, value := mapping.Content[at], resolve(mapping.Content[at+1])
	if len(value.Content) == 0 && name.HeadComment+name.LineComment+name.FootComment == "" {
		drop(mapping, key)
	}
}
