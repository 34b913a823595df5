package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/ui/setup"
)

func listRuntimes(user *settings.Settings) any {
	type view struct {
		settings.RuntimeView
		Keys      map[string]string   `json:"keys"`
		Variables map[string][]string `json:"variables"` // their names, by key
	}
	return map[string]any{
		"runtimes": convert(user.Runtimes, func(r settings.Runtime) view {
			keys, variables := user.RuntimeTexts(r)
			return view{r.View(), keys, variables}
		}),
		"backends": convert(settings.Backends(), func(name string) any {
			keys := setup.RuntimeKeys(name)
			variables := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !settings.HoldsVariables(key) })
			return map[string]any{"name": name, "keys": keys, "variables": variables}
		}),
	}
}

func listHosts(*http.Request) (any, error) {
	hosts, err := backend.ConfigHosts("")
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return map[string]any{"hosts": slices.DeleteFunc(append([]string{}, hosts...), isNoName)}, err
}

func isNoName(text string) bool { return !paths.IsName(text) }

type runtimeName struct {
	Backend string `json:"backend"`
	Name    string `json:"name"`
}

func (n runtimeName) String() string { return n.Backend + "@" + n.Name }

type runtimeBody struct {
	runtimeName
	Keys map[string]string `json:"keys"`
}

func (b runtimeBody) pairs() []string {
	return convert(slices.Sorted(maps.Keys(b.Keys)), func(key string) string { return key + "=" + b.Keys[key] })
}

func addRuntime(_ *http.Request, body runtimeBody) (any, error) {
	return told("Saved " + body.String() + "."), settings.AddRuntime(body.Backend, body.Name, body.pairs())
}

func updateRuntime(_ *http.Request, body runtimeBody) (any, error) {
	for key, text := range body.Keys {
		if strings.Contains(text, hidden) {
			return nil, fmt.Errorf("%.80s: %s stands for a secret that is not shown; type it again in that place", key, hidden)
		}
	}
	return told("Saved " + body.String() + "."), settings.EditRuntime(body.Backend, body.Name, body.pairs())
}

func removeRuntime(_ *http.Request, body runtimeName) (any, error) {
	return told("Removed " + body.String() + "."), settings.RemoveRuntime(body.Backend, body.Name)
}

func (s *Server) checkRuntime(r *http.Request, body runtimeName) (any, error) {
	if isNoName(body.Backend) || isNoName(body.Name) {
		return nil, errors.New("name a saved runtime")
	}
	printed, _, err := setup.Hmz(r.Context(), s.workspace, "", "runtime", "check", "--json", body.String())
	return json.RawMessage(printed), err
}

type importBody struct {
	Hosts []string `json:"hosts"`
}

func (s *Server) importHosts(r *http.Request, body importBody) (any, error) {
	if len(body.Hosts) == 0 || slices.ContainsFunc(body.Hosts, isNoName) {
		return nil, errors.New("choose one or more hosts of your ssh config")
	}
	return s.command(r, "", append([]string{"runtime", "import"}, body.Hosts...)...)
}
