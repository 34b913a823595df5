package menu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/account"
	"hmz.local/core/internal/adapter"
	"hmz.local/sdk/plugin"
)

func (m *menu) addAccount(list *page) tea.Cmd {
	return m.wait("Looking for CLIs", func(ctx context.Context) (step, error) {
		r, err := m.survey(ctx)
		if err != nil {
			return nil, err
		}
		var rows []row
		for _, l := range r.clis {
			entry := row{label: l.Name, cells: valueOr("", l.CLI.Version), verb: "choose", do: func() tea.Cmd { return m.open(m.ways(list, l)) }}
			if err := l.Usable(); err != nil {
				entry.cells, entry.help = []cell{{err.Error(), yellow}}, says(err.Error())
			}
			if l.Err != nil {
				entry.do = nil
			}
			rows = append(rows, entry)
		}
		return func() tea.Cmd {
			return m.open(&page{title: "Add", filters: true, empty: "No adapter was found; see `hmz doctor`.", rows: func() []row { return rows }})
		}, nil
	})
}

func (m *menu) ways(list *page, l adapter.Listing) *page {
	entry := func(label, note, help string, a application) row {
		return row{label: label, cells: valueOr("", note), help: says(help), verb: "choose", do: func() tea.Cmd {
			a.cli, a.manifest, a.answers = l.Name, l.Manifest, make([]string, len(a.way.Asks))
			return m.open(m.accountForm(list, new(a), label))
		}}
	}
	rows := []row{heading("Ways")}
	for _, way := range account.Ways(l.Manifest) {
		rows = append(rows, entry(way.Name, way.Help, way.Help, application{way: way}))
	}
	for i, recipe := range l.Manifest.Recipes {
		if i == 0 {
			rows = append(rows, heading("Other vendors and local servers"))
		}
		way, _, _ := new(account.Account).Cook(l.Manifest, recipe.Name) // the name is the manifest's own
		help := strings.Join(slices.Concat([]string{recipe.Description}, recipe.Caveats), "\n")
		rows = append(rows, entry(recipe.Name, recipe.Description, help, application{way: way, recipe: recipe, name: recipe.Name}))
	}
	return &page{title: l.Name, filters: true, rows: func() []row { return rows }}
}

// An application is what `hmz account add` will be given.
type application struct {
	cli, name, models, home string
	manifest                plugin.Manifest
	way                     plugin.Way
	recipe                  plugin.Recipe
	answers                 []string // to the way's questions
}

func (a *application) free() bool { return a.way.Name == account.FreeWay && a.recipe.Name == "" }

func (a *application) signsIn() bool { return len(a.way.Login) > 0 && a.way.Stdin == "" }

func (m *menu) accountForm(list *page, a *application, title string) *page {
	return edits(title, func() string { return fmt.Sprint(a.name, a.models, a.home, a.answers) }, a.fields, func() tea.Cmd {
		args, stdin, err := a.command()
		switch {
		case err != nil:
			m.fault = err
			return nil
		case a.signsIn() && a.home == "":
			return m.handOver(list, "Added "+a.cli+"@"+a.name+".", args...)
		}
		return m.tell(list, "Adding", stdin, args...)
	})
}

// public refuses a key in a field that will be an argument.
func (a *application) public(variable string) func(string) error {
	return func(text string) error {
		switch {
		case account.IsSecret(a.manifest, variable, text):
			return errors.New("that looks like a key, and this field is not for one")
		case variable == "NAME":
			return account.CheckName(text)
		case variable == a.manifest.Endpoint:
			return account.CheckURL(text, false)
		}
		return nil
	}
}

func (a *application) fields() []row {
	rows := []row{must(input("Name", &a.name, "", "The account is then "+a.cli+"@NAME.", a.public("NAME")), true)}
	for i, ask := range a.way.Asks {
		r := input(ask.Prompt, &a.answers[i], cmp.Or(ask.Default, "none"), ask.Prompt+"\nIt becomes "+ask.Variable+".", a.public(ask.Variable))
		if ask.Secret {
			r.field.check = nil
			if r = hide(r); a.signsIn() {
				continue // the command has the terminal, and asks for itself
			}
		}
		rows = append(rows, must(r, !ask.Optional && ask.Default == ""))
	}
	if a.free() {
		add := input("Add a variable", new(string), "", "Type its name. Its value comes next, unseen.", func(name string) error {
			if !plugin.ValidVariable(name) {
				return errors.New("a variable's name is letters, digits and _")
			}
			return nil
		})
		add.field.set = func(name string) {
			if name != "" && !slices.ContainsFunc(a.way.Asks, func(ask plugin.Ask) bool { return ask.Variable == name }) {
				a.way.Asks = append(slices.Clip(a.way.Asks), plugin.Ask{Variable: name, Prompt: name, Secret: true, Optional: true})
				a.answers = append(a.answers, "")
			}
		}
		add.transient = true
		rows = append(rows, add)
	}
	if a.signsIn() {
		return append(rows, input("Folder", &a.home, "a new one", "A folder that is signed in already. Without one, Save starts the CLI's own sign-in.", a.public("DIR")))
	}
	models := input("Models", &a.models, cmp.Or(strings.Join(a.recipe.Models, ","), "the server's own list"),
		"Its whole list of models, as A,B. The first is the default.", a.public("MODELS"))
	return append(rows, must(models, a.recipe.Name != "" && len(a.recipe.Models) == 0))
}

// command returns the arguments, and the secrets as stdin takes them.
func (a *application) command() (args []string, stdin string, err error) {
	if a.name == "" {
		return nil, "", errors.New("the account needs a name")
	}
	args = []string{"account", "add", a.cli + "@" + a.name}
	option := func(flag, value string) {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	if a.recipe.Name == "" && a.home == "" { // with --way, a folder would be signed in afresh
		option("way", a.way.Name)
	}
	option("recipe", a.recipe.Name)
	option("models", a.models)
	option("home", a.home)
	skipped := ""
	for i, ask := range a.way.Asks {
		switch answer := a.answers[i]; {
		case ask.Secret && a.signsIn():
		case answer == "" && !ask.Optional && ask.Default == "":
			return nil, "", fmt.Errorf("%q needs an answer", ask.Prompt)
		case answer == "" && ask.Secret:
			skipped = ask.Prompt
		case answer == "":
		case a.free():
			stdin += ask.Variable + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(answer) + "\"\n"
		case ask.Secret && skipped != "": // stdin has no way to leave a line out
			return nil, "", fmt.Errorf("give %q too, or add the account with `hmz account add` at a terminal", skipped)
		case ask.Secret:
			stdin += answer + "\n"
		case ask.Variable == a.manifest.Endpoint:
			option("url", answer)
		default:
			option("set", ask.Variable+"="+answer)
		}
	}
	return args, stdin, nil
}
