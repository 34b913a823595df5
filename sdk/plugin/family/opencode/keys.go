package opencode

import (
	"cmp"
	"path/filepath"

	"hmz.local/sdk/plugin"
)

// keyUse routes the keys of the vendors that the CLI knows, unless the user's settings name a server.
func (c CLI) keyUse(m plugin.Manifest, survey plugin.Survey) plugin.KeyUse {
	use := m.GoDirect()
	if !survey.Account && c.namesServer(survey) {
		return use
	}
	for _, vendor := range plugin.Vendors() {
		route := plugin.Route{Name: vendor.Name, URL: vendor.URL, Keys: survey.Set(vendor.Keys...)}
		// The CLI itself reads the variables of these two. An account has hmz pass on the others.
		if survey.Account || vendor.Name == "anthropic" || vendor.Name == "openai" {
			route.URL = cmp.Or(survey.Env[vendor.Moved], vendor.URL)
		}
		// The CLI sends a ChatGPT sign-in's requests to another server, whatever its settings say.
		if len(route.Keys) > 0 && !plugin.SettingsMatch(`"`+vendor.Name+`"\s*:`, survey.InHome("auth.json")...) {
			use.Routes = append(use.Routes, route)
		}
	}
	return use
}

// namesServer reports whether any settings that the CLI would read may have a provider's address.
func (c CLI) namesServer(survey plugin.Survey) bool {
	if len(survey.Set(c.Prefix+"CONFIG", c.Prefix+"CONFIG_CONTENT", c.Prefix+"CONFIG_DIR")) > 0 {
		return true
	}
	home := survey.Env["HOME"]
	folders := []string{filepath.Join(cmp.Or(survey.Env["XDG_CONFIG_HOME"], filepath.Join(home, ".config")), c.App), filepath.Join(home, "."+c.App), "/etc/" + c.App}
	for folder := survey.Workdir; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		folders = append(folders, folder, filepath.Join(folder, "."+c.App))
	}
	files := []string{filepath.Join(folders[0], "config.json")}
	for _, folder := range folders {
		files = append(files, filepath.Join(folder, c.App+".json"), filepath.Join(folder, c.App+".jsonc"))
	}
	return plugin.SettingsMatch(`"baseURL"|"api"\s*:`, files...)
}

// useRoutes points each provider whose key the gateway keeps at the gateway.
func useRoutes(spec plugin.Spec, config object) {
	providers, _ := config["provider"].(object)
	for name, relay := range spec.Routes {
		if providers == nil {
			providers = object{}
			config["provider"] = providers
		}
		providers[name] = object{"options": object{"baseURL": relay.URL}}
	}
}
