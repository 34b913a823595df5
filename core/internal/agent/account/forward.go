package account

import (
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

// Follow is the former name of UseWay.
//
//go:fix inline
func (a *Account) Follow(way plugin.Way) { a.UseWay(way) }

// Cook is the former name of UseRecipe.
//
//go:fix inline
func (a *Account) Cook(m plugin.Manifest, name string) (plugin.Way, plugin.Recipe, error) {
	return a.UseRecipe(m, name)
}

// Vet is the former name of Validate.
//
//go:fix inline
func (a Account) Vet(m plugin.Manifest) error { return a.Validate(m) }

// Point is the former name of SetServer.
//
//go:fix inline
func (a *Account) Point(m plugin.Manifest, address string) { a.SetServer(m, address) }

// StateContext is the former name of SetContext.
//
//go:fix inline
func (a *Account) StateContext(m plugin.Manifest, text string) error { return a.SetContext(m, text) }

// Mark is the former name of KeyID.
//
//go:fix inline
func (l Launch) Mark() string { return l.KeyID() }

// Occasion is the former name of Conditions.
//
//go:fix inline
type Occasion = Conditions

// SignIns is replaced by Reports.
func SignIns(listings []adapter.Listing, user *settings.Settings, environ []string) []Report {
	return ownSignIns(listings, user, environ)
}

// Survey is replaced by Reports.
func Survey(listings []adapter.Listing, user *settings.Settings, environ []string) []Report {
	return namedAccounts(listings, user, environ)
}
