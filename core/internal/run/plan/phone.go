package plan

import (
	"errors"
	"fmt"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/run/phone"
)

// planPhone opens the settings' phone, and keeps its topic and token from every process of the run.
// It must come before the roles are filled, which hands out the variables.
func planPhone(p *Plan) (err error) {
	if p.Settings.Phone == nil {
		if p.Request.Phone {
			return fmt.Errorf("--human phone: %w", phone.ErrNoPhone)
		}
		return nil
	}
	scopes := p.Vars.Scopes
	p.Phone, err = phone.Open(p.Settings.Phone, settings.Environ(scopes.Known().Environ()))
	if err != nil && p.Request.Phone {
		return err
	}
	if err != nil {
		p.note("this run cannot reach your phone: " + err.Error())
		return nil
	}
	for _, kept := range phoneSecrets(p) {
		scopes.Secrets = append(scopes.Secrets, kept.value) // the masker begins with these
		err = errors.Join(err, kept.checkRequest(p), kept.checkVariables(p))
		kept.withhold(scopes, nil)
	}
	return err
}

func phoneSecrets(p *Plan) (all []keptToken) {
	if p.Phone == nil {
		return nil
	}
	all = append(all, newToken("the phone's topic", p.Phone.Topic))
	if p.Phone.Token != "" {
		all = append(all, newToken("the phone's token", p.Phone.Token))
	}
	return all
}
