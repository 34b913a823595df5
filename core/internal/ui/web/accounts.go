package web

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/advice"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/sdk/plugin"
)

func (s *Server) listAccounts(r *http.Request) (any, error) {
	roster, err := setup.Survey(r.Context(), s.workspace)
	if err != nil {
		return nil, err
	}
	views := []accountView{}
	for _, report := range roster.Accounts {
		// An account that is still being added may yet be cancelled.
		if _, pending := s.adding.Load(accountName{report.Account.CLI, report.Account.Name}); !pending {
			views = append(views, newAccountView(report, roster.CLI(report.Account.CLI).Manifest))
		}
	}
	return map[string]any{"accounts": views}, nil
}

// An accountView is an account, with what the form that edits it needs.
// It shows as refused once its server has turned its key down, in a test or a run, until the key is changed or works again.
type accountView struct {
	account.View
	Stored    bool     `json:"stored"`
	TakesKey  bool     `json:"takes_key"`
	TakesURL  bool     `json:"takes_url"`
	OwnModels []string `json:"own_models"`
}

func newAccountView(report account.Report, m plugin.Manifest) accountView {
	a := report.Account
	_, keyless := a.KeyVariable(m)
	view := accountView{
		View: report.View(), Stored: a.Stored(), TakesKey: keyless == nil,
		TakesURL: a.Env[m.Endpoint] != "", OwnModels: append([]string{}, a.Models...),
	}
	view.Error = advice.ForPage(view.Error)
	return view
}

func newWayView(a setup.Application) map[string]any {
	return map[string]any{
		"name": cmp.Or(a.Recipe.Name, a.Way.Name), "recipe": a.Recipe.Name != "", "help": cmp.Or(a.Recipe.Description, a.Way.Help),
		"asks": append([]plugin.Ask{}, a.Way.Asks...), "models": append([]string{}, a.Recipe.Models...), "free": a.Free(), "signs_in": a.SignsIn(),
	}
}

type accountName struct {
	CLI  string `json:"cli"`
	Name string `json:"name"`
}

// check refuses a name that looks like a key or an option, since the name becomes an argument of an hmz command.
func (n accountName) check() error {
	if !paths.IsName(n.CLI) || secret.LooksLikeKey(n.CLI) {
		return errors.New("name the account's CLI")
	}
	return account.CheckName(n.Name)
}

// rosterFor checks an account's name, and then finds this machine's CLIs and accounts.
func (s *Server) rosterFor(r *http.Request, name accountName) (*setup.Roster, error) {
	if err := name.check(); err != nil {
		return nil, err
	}
	return setup.Survey(r.Context(), s.workspace)
}

type accountBody struct {
	accountName
	Way     string            `json:"way"`
	Recipe  string            `json:"recipe"`
	Answers map[string]string `json:"answers"` // by variable
	Models  string            `json:"models"`
	Home    string            `json:"home"`
}

func (s *Server) addAccount(r *http.Request, body accountBody) (any, error) {
	roster, err := s.rosterFor(r, body.accountName)
	if err != nil {
		return nil, err
	}
	l := roster.CLI(body.CLI)
	all := setup.Applications(l)
	at := slices.IndexFunc(all, func(a setup.Application) bool {
		return a.Recipe.Name == body.Recipe && (body.Recipe != "" || a.Way.Name == body.Way)
	})
	if l.Err != nil || at < 0 {
		return nil, cmp.Or(l.Err, fmt.Errorf("%s has no such way or recipe; `hmz plugin show %[1]s` lists them", l.Name))
	}
	a := &all[at]
	a.Name = body.Name
	a.Models = body.Models
	a.Home = body.Home
	if a.SignsIn() && a.Home == "" {
		return nil, fmt.Errorf("this sign-in needs a terminal; run `hmz account add %s@%s` in one, or name a folder that is signed in", a.CLI, a.Name)
	}
	if err := fillIn(a, body.Answers); err != nil {
		return nil, err
	}
	args, stdin, err := a.Command()
	if err != nil {
		return nil, err
	}
	if err := checkFree(a.CLI, a.Name); err != nil {
		return nil, err
	}
	name := accountName{a.CLI, a.Name}
	if _, pending := s.adding.LoadOrStore(name, true); pending {
		return nil, fmt.Errorf("%s@%s is being added already; try again in a moment", a.CLI, a.Name)
	}
	defer s.adding.Delete(name)
	_, said, err := setup.Hmz(r.Context(), s.workspace, stdin, args...)
	return told(secret.HideKeys(knownSecrets().Text(advice.ForPage(said)))), err
}

// checkFree refuses a name that is taken, with the advice that suits a page.
func checkFree(cli, name string) error {
	if err := account.CheckFree(cli, name, true); err != nil {
		return err
	}
	if account.CheckFree(cli, name, false) != nil {
		return fmt.Errorf("%s@%s exists; edit that one, or choose another name", cli, name)
	}
	return nil
}

// An updateBody names what changes in an account. The rest stays.
type updateBody struct {
	accountName
	Key    string  `json:"key"`
	URL    *string `json:"url"`
	Models *string `json:"models"`
}

func (s *Server) updateAccount(r *http.Request, body updateBody) (any, error) {
	roster, err := s.rosterFor(r, body.accountName)
	if err != nil {
		return nil, err
	}
	change := setup.Amendment{Key: body.Key, URL: body.URL, Models: body.Models}
	args, stdin, err := change.Command(roster.CLI(body.CLI), body.Name)
	if err != nil {
		return nil, err
	}
	return s.command(r, stdin, args...)
}

func fillIn(a *setup.Application, answers map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(answers)) {
		switch {
		case strings.ContainsAny(secret.Clean(answers[name]), "\r\n"): // stdin has a line for each
			return errors.New("an answer has several lines; give each on one")
		case a.Free() && plugin.ValidVariable(name):
			a.Way.Asks = append(a.Way.Asks, plugin.Ask{Variable: name, Prompt: name, Secret: true})
		case !slices.ContainsFunc(a.Way.Asks, func(ask plugin.Ask) bool { return ask.Variable == name }):
			return errors.New("an answer is for no variable of this way; a variable's name is letters, digits and _")
		}
	}
	for _, ask := range a.Way.Asks {
		answer := secret.Clean(answers[ask.Variable])
		a.Answers = append(a.Answers, answer)
		if answer != "" && !ask.Secret {
			if err := a.Public(ask.Variable)(answer); err != nil {
				return fmt.Errorf("%s: %w", ask.Prompt, err)
			}
		}
	}
	if err := a.Public("MODELS")(a.Models); err != nil {
		return err
	}
	return a.Public("DIR")(a.Home)
}

func (s *Server) accountCommand(verb string) func(*http.Request, accountName) (any, error) {
	return func(r *http.Request, body accountName) (any, error) {
		if err := body.check(); err != nil {
			return nil, err
		}
		return s.command(r, "", "account", verb, body.CLI+"@"+body.Name)
	}
}

type modelsBody struct {
	accountName
	Refresh bool `json:"refresh"`
}

func (s *Server) accountModels(r *http.Request, body modelsBody) (any, error) {
	roster, err := setup.Survey(r.Context(), s.workspace)
	if err != nil {
		return nil, err
	}
	models, err := roster.Models(r.Context(), body.CLI, body.Name, body.Refresh)
	if len(models) > 0 && !body.Refresh {
		err = nil // the cached list is good enough unless a refresh was asked for
	}
	return map[string]any{"models": convert(models, func(m account.Model) string { return m.Name })}, err
}

type copyBody struct {
	accountName
	To string `json:"to"`
}

func (s *Server) copyAccount(r *http.Request, body copyBody) (any, error) {
	roster, err := s.rosterFor(r, body.accountName)
	if err != nil {
		return nil, err
	}
	l := roster.CLI(body.CLI)
	made, err := account.Find(l.Name, body.Name, roster.User)
	if err = cmp.Or(l.Err, err); err != nil {
		return nil, err
	}
	if way, _ := account.FindWay(l.Manifest, made.Way); !made.Stored() || made.Home != "" || len(way.Login) > 0 {
		return nil, fmt.Errorf("only an account of stored keys can be copied, and %s is none; add another", made)
	}
	made.Name, made.Made = body.To, ""
	if err := account.CheckName(made.Name); err != nil {
		return nil, err
	}
	if err := checkFree(made.CLI, made.Name); err != nil {
		return nil, err
	}
	if _, err := made.Plan(l, roster.User, os.Environ()); err != nil {
		return nil, err
	}
	return told("Added " + made.String() + "."), account.Add(made, false)
}
