package pi

import (
	"strings"

	"hmz.local/sdk/plugin"
)

// KeyUse routes the keys of the vendors that the user's list of models leaves alone, and that of an account's own server.
func KeyUse(m plugin.Manifest) func(plugin.Survey) plugin.KeyUse {
	return func(survey plugin.Survey) plugin.KeyUse {
		use := m.GoDirect()
		if keys := survey.Set(serverKey); len(keys) > 0 && survey.Env[serverURL] != "" {
			use.Routes = append(use.Routes, plugin.Route{Name: provider, URL: survey.Env[serverURL], Keys: keys, Variable: serverURL})
		}
		for name := range survey.Env {
			if strings.HasPrefix(name, "PI_PROXY") { // omp's, which the gateway would not take
				return use
			}
		}
		lists := survey.InHome("models.json", "models.yml", "models.yaml")
		for _, vendor := range plugin.Vendors() {
			keys := survey.Set(vendor.Keys...)
			if len(keys) == 0 || survey.Env[vendor.Moved] != "" {
				continue
			}
			if !plugin.SettingsMatch(`\b`+vendor.Name+`"?\s*:|`+strings.Join(keys, "|"), lists...) {
				use.Routes = append(use.Routes, plugin.Route{Name: vendor.Name, URL: vendor.URL, Keys: keys})
			}
		}
		return use
	}
}

// relays gives, for a vendor's URL, the one at which the gateway stands in for it.
func relays(spec plugin.Spec) map[string]string {
	all := map[string]string{}
	for _, vendor := range plugin.Vendors() {
		if relay, routed := spec.Routes[vendor.Name]; routed {
			all[vendor.URL] = relay.URL
		}
	}
	return all
}
