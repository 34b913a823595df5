package settings

import (
	"errors"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/secret"
)

// SetGeneral writes the keys details and notify. An empty command removes its key.
func SetGeneral(details bool, notify string) error {
	if secret.LooksLikeKey(notify) {
		return errors.New("the notify command holds a key, and settings.yaml is no place for one; have the command read it from a file")
	}
	return update(func(root *yaml.Node) error {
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

// Reports returns enable_sentry, which is nil until it is answered, and sentry_dsn.
// Loading does not check them, so that a fault in them refuses no run.
func (s *Settings) Reports() (consent *bool, dsn string, err error) {
	err = errors.Join(s.decode("enable_sentry", &consent), s.decode("sentry_dsn", &dsn))
	return consent, strings.TrimSpace(dsn), err
}

// SetReports writes enable_sentry.
func SetReports(consent bool) error {
	return update(func(root *yaml.Node) error {
		put(root, "enable_sentry", &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(consent)})
		return nil
	})
}
