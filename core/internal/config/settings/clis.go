package settings

import (
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/sdk/plugin"
)

// An AddedCLI is an agent that the user added under `clis`.
type AddedCLI struct {
	Command []string
	Hosts   []string // where its model and sign-in are
	State   []string // the files and folders that it keeps
	Env     Variables
}

func (d *document) addedCLIs(node *yaml.Node) (map[string]AddedCLI, error) {
	added := map[string]AddedCLI{}
	err := d.each(node, func(name, body *yaml.Node) (err error) {
		if !plugin.ValidName(name.Value) {
			return d.errorf(name, "%.80q cannot name a CLI; use lower-case letters, digits, - and _", name.Value)
		}
		added[name.Value], err = d.addedCLI(name, body)
		return err
	})
	return added, err
}

func (d *document) addedCLI(name, body *yaml.Node) (cli AddedCLI, err error) {
	if body.Kind != yaml.MappingNode {
		cli.Command, err = d.command(body)
	} else {
		err = d.each(body, func(key, value *yaml.Node) (err error) {
			switch key.Value {
			case "command":
				cli.Command, err = d.command(value)
			case "hosts":
				cli.Hosts, err = d.words(value)
			case "state":
				cli.State, err = d.words(value)
			case "env":
				cli.Env, err = d.variables("clis."+name.Value+".env", value)
			default:
				err = d.misspelt(key, "command", "hosts", "state", "env")
			}
			return err
		})
	}
	switch {
	case err != nil:
	case len(cli.Command) == 0 || cli.Command[0] == "":
		err = d.errorf(name, "%s has no command; write one, such as [program, argument]", name.Value)
	case strings.Contains(cli.Command[0], "/") && !filepath.IsAbs(cli.Command[0]) && !strings.HasPrefix(cli.Command[0], "~/"):
		// It would be sought in whichever repository hmz was started in.
		err = d.errorf(name, "the program of %s is a relative path; give its name or its whole path", name.Value)
	}
	return cli, err
}

// command reads a list of words, or a line that needs no shell to split it.
func (d *document) command(node *yaml.Node) ([]string, error) {
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return d.words(node)
	}
	if strings.ContainsAny(node.Value, `"'\$|;&<>`) {
		return nil, d.errorf(node, "no shell reads this command; write it as a list, such as [program, argument]")
	}
	return strings.Fields(node.Value), nil
}
