package settings

import (
	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/grant"
)

// fence reads what the user opens to every role and command.
func (d *document) fence(node *yaml.Node) (extra grant.Grant, err error) {
	err = d.each(node, func(key, value *yaml.Node) (err error) {
		list := map[string]*[]string{"read": &extra.Read, "write": &extra.Write, "hosts": &extra.Hosts}[key.Value]
		if list == nil {
			return d.misspelt(key, "read", "write", "hosts")
		}
		if *list, err = d.words(value); err != nil {
			return err
		}
		if _, err := grant.Complete(grant.Grant{Online: grant.None, Read: extra.Read, Write: extra.Write, Hosts: extra.Hosts}); err != nil {
			return d.errorf(value, "fence: %w", err)
		}
		return nil
	})
	return extra, err
}
