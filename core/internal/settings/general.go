package settings

import (
	"errors"
	"strconv"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/secret"
)

// SetGeneral writes the keys details and notify. An empty command removes its key.
func SetGeneral(details bool, notify string) error {
	if secret.LooksLikeKey(notify) {
		return errors.New("the notify command holds a key, and settings.yaml is no place for one; have the command read it from a file")
	}
	return Update(func(root *yaml.Node) error {
		if details || indexOf(root, "details") >= 0 {
			put(root, "details", &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(details)})
		}
		if notify == "" {
			drop(root, "notify")
		} else {
			put(root, "notify", scalar(notify))
		}
		return nil
	})
}
