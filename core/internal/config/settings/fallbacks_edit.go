package settings

import (
	"fmt"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/spec"
)

// AddFallback saves a fallback for a place that has none.
func AddFallback(f Fallback) error {
	item := &yaml.Node{Kind: yaml.MappingNode}
	put(item, "spec", scalar(f.Place.String()))
	for _, place := range f.To {
		to := section(item, "to", yaml.SequenceNode)
		to.Content, to.Style = append(to.Content, scalar(place.String())), yaml.FlowStyle
	}
	if f.Tries > 0 {
		put(item, "tries", &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(f.Tries)})
	}
	if f.Policy != "" {
		put(item, "policy", scalar(f.Policy))
	}
	if f.Timeout > 0 {
		put(item, "timeout", scalar(strconv.FormatFloat(f.Timeout.Seconds(), 'f', -1, 64)+"s"))
	}
	return editFallbacks(f.Place, func(list *yaml.Node, at int) error {
		if at >= 0 {
			return fmt.Errorf("%s has a fallback already; remove that one first", f.Place)
		}
		list.Content = append(list.Content, item)
		return nil
	})
}

// RemoveFallback deletes the fallback of a place.
func RemoveFallback(place spec.Agent) error {
	return editFallbacks(place, func(list *yaml.Node, at int) error {
		if at < 0 || at >= len(list.Content) {
			return fmt.Errorf("%s has no fallback of its own in %s", place, fileName)
		}
		list.Content = slices.Delete(list.Content, at, at+1)
		return nil
	})
}

// editFallbacks hands change the list, and the index of place in it or -1.
func editFallbacks(place spec.Agent, change func(list *yaml.Node, at int) error) error {
	return update(func(root *yaml.Node) error {
		s, err := Load() // under the lock, so it is what root holds
		if err != nil {
			return err
		}
		at := slices.IndexFunc(s.Fallbacks, func(f Fallback) bool { return f.Place == place })
		err = change(section(root, "fallbacks", yaml.SequenceNode), at)
		dropEmpty(root, "fallbacks")
		return err
	})
}
