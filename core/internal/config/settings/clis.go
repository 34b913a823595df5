package settings

import (
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/sdk/plugin"
)

// An AddedCLI is an agent that the user added under `clis`.
type AddedCLI struct {
	// Command is the program, followed by its arguments unless Text has them.
	Command []string `yaml:"command"`
	// Text is set for a CLI that takes a prompt and prints an answer. It is nil for one that speaks ACP.
	Text  *plugin.TextCommand `yaml:"protocol"`
	Hosts []string            `yaml:"hosts"` // where its model and sign-in are
	State []string            `yaml:"state"` // the files and folders that it keeps
	Env   Variables           `yaml:"env"`
}

var placeholders = []string{plugin.PromptPlaceholder, plugin.ModelPlaceholder, plugin.EffortPlaceholder}

// addedCLI reads one entry, which is either a mapping or just a command.
func (d *document) addedCLI(name, body *yaml.Node) (cli AddedCLI, err error) {
	if !plugin.ValidName(name.Value) {
		return cli, d.errorf(name, "%.80q cannot name a CLI; use lower-case letters, digits, - and _", name.Value)
	}
	command := body
	isText := false
	if body.Kind == yaml.MappingNode {
		command = &yaml.Node{Kind: yaml.SequenceNode}
		err = d.eachField(body, fieldsOf(&cli), func(f field, value *yaml.Node) (err error) {
			switch f.key {
			case "command": // it is read below, once the protocol is known
				command = value
			case "protocol":
				isText, err = d.isTextProtocol(value)
			default:
				err = d.decodeField("clis."+name.Value, f, value)
			}
			return err
		})
		if err != nil {
			return cli, err
		}
	}
	if isText {
		cli.Command, cli.Text, err = d.textCommand(command)
	} else {
		cli.Command, err = d.command(command)
	}
	switch {
	case err != nil:
		return cli, err
	case len(cli.Command) == 0 || cli.Command[0] == "":
		return cli, d.errorf(name, "%s has no command; write one, such as [program, argument]", name.Value)
	case strings.Contains(cli.Command[0], "/") && !filepath.IsAbs(cli.Command[0]) && !strings.HasPrefix(cli.Command[0], "~/"):
		// A relative path would be sought in whichever repository hmz was started in.
		return cli, d.errorf(name, "the program of %s is a relative path; give its name or its whole path", name.Value)
	case slices.Contains(cli.Command, plugin.PromptPlaceholder):
		return cli, d.errorf(name, "the command of %s has {prompt}, which an ACP agent does not take; write the entry as {protocol: text, command: […]}", name.Value)
	}
	return cli, nil
}

func (d *document) isTextProtocol(node *yaml.Node) (bool, error) {
	protocol, err := d.word(node)
	if err != nil {
		return false, err
	}
	if known := []string{"acp", "text"}; !slices.Contains(known, protocol) {
		return false, d.errorf(node, "unknown protocol %.80q; %s", protocol, suggest.Hint(protocol, known))
	}
	return protocol == "text", nil
}

// command reads a list of words, or a line that needs no shell to split it.
func (d *document) command(node *yaml.Node) ([]string, error) {
	if !isWord(node) {
		return d.words(node)
	}
	if strings.ContainsAny(node.Value, `"'\$|;&<>`) {
		return nil, d.errorf(node, "no shell reads this command; write it as a list, such as [program, argument]")
	}
	return strings.Fields(node.Value), nil
}

// textCommand reads a command that may hold placeholders. It returns the program,
// as a list of one, apart from its arguments.
func (d *document) textCommand(node *yaml.Node) (program []string, text *plugin.TextCommand, err error) {
	groups, err := d.argGroups(node)
	if err != nil || len(groups) == 0 {
		return nil, nil, err
	}
	if groups[0].Optional || slices.ContainsFunc(placeholders, groups[0].Has) {
		return nil, nil, d.errorf(node, "the command must start with a program, and not with a placeholder or a list")
	}
	prompts := 0
	for _, group := range groups[1:] {
		if err := d.checkArgGroup(node, group); err != nil {
			return nil, nil, err
		}
		if group.Has(plugin.PromptPlaceholder) {
			prompts++
		}
	}
	if prompts > 1 {
		return nil, nil, d.errorf(node, "the command may hold {prompt} only once")
	}
	return groups[0].Words, &plugin.TextCommand{Args: groups[1:]}, nil
}

// argGroups makes a group of each word of a command, and an optional group of each list in it.
func (d *document) argGroups(node *yaml.Node) (groups []plugin.ArgGroup, err error) {
	if node.Kind != yaml.SequenceNode {
		words, err := d.command(node)
		for _, word := range words {
			groups = append(groups, plugin.ArgGroup{Words: []string{word}})
		}
		return groups, err
	}
	for _, item := range node.Content {
		item = resolve(item)
		group := plugin.ArgGroup{Optional: item.Kind == yaml.SequenceNode}
		parts := []*yaml.Node{item}
		if group.Optional {
			parts = item.Content
		}
		for _, part := range parts {
			if part.Kind == yaml.MappingNode && len(part.Content) == 2 && isNull(part.Content[1]) {
				return nil, d.errorf(part, `YAML reads {%.80s} as a mapping; quote it, as "{%.80[1]s}"`, part.Content[0].Value)
			}
			word, err := d.word(part)
			if err != nil {
				return nil, err
			}
			group.Words = append(group.Words, word)
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func (d *document) checkArgGroup(node *yaml.Node, group plugin.ArgGroup) error {
	for _, word := range group.Words {
		if word != plugin.PromptPlaceholder && strings.Contains(word, plugin.PromptPlaceholder) {
			// Inside a longer argument, such as the script of `sh -c`, a prompt could be run as code.
			return d.errorf(node, "{prompt} must be a whole argument, and not a part of %.80q", word)
		}
		if strings.HasPrefix(word, "~/") {
			return d.errorf(node, "no shell reads this command, so the ~ in %.80q would stay as it is; write the whole path", word)
		}
		name := strings.Trim(word, "{}")
		if word == "{"+name+"}" && plugin.ValidName(strings.ToLower(name)) && !slices.Contains(placeholders, word) {
			return d.errorf(node, "unknown placeholder %.80q; %s", word, suggest.Hint(word, placeholders))
		}
	}
	switch {
	case !group.Optional:
		return nil
	case group.Has(plugin.PromptPlaceholder):
		return d.errorf(node, "a list inside the command may be left out, so it cannot hold {prompt}")
	case !group.Has(plugin.ModelPlaceholder) && !group.Has(plugin.EffortPlaceholder):
		return d.errorf(node, "a list inside the command must hold {model} or {effort}; write other arguments without the brackets")
	}
	return nil
}
