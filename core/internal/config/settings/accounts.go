package settings

import (
	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/paths"
	"hmz.local/sdk/plugin"
)

// Accounts holds accounts.<cli>.<name>.env, by CLI and then by name.
type Accounts map[string]map[string]Variables

func (d *document) accounts(node *yaml.Node) (Accounts, error) {
	accounts := Accounts{}
	err := d.each(node, func(cli, named *yaml.Node) error {
		if !plugin.ValidName(cli.Value) {
			return d.errorf(cli, "%.80q cannot name a CLI; write accounts.<cli>.<name>.env", cli.Value)
		}
		accounts[cli.Value] = map[string]Variables{}
		return d.each(named, func(name, body *yaml.Node) error {
			if !paths.IsName(name.Value) {
				return d.errorf(name, "%.80q cannot name an account; use letters, digits and ._-", name.Value)
			}
			return d.each(body, func(key, value *yaml.Node) (err error) {
				if key.Value != "env" {
					return d.misspelt(key, "env")
				}
				accounts[cli.Value][name.Value], err = d.variables("accounts."+cli.Value+"."+name.Value+".env", value)
				return err
			})
		})
	})
	return accounts, err
}
