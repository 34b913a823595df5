package web

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"slices"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/ui/setup"
)

func listRuntimes(user *settings.Settings) any {
	return map[string]any{
		"runtimes": convert(user.Runtimes, settings.Runtime.View),
		"backends": convert(settings.Backends(), func(name string) any { return map[string]any{"name": name, "keys": setup.RuntimeKeys(name)} }),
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

func addRuntime(_ *http.Request, body runtimeBody) (any, error) {
	pairs := convert(slices.Sorted(maps.Keys(body.Keys)), func(key string) string { return key + "=" + body.Keys[key] })
	return told("Saved " + body.String() + "."), settings.AddRuntime(body.Backend, body.Name, pairs)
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
