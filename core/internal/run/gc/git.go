package gc

import (
	"os"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
)

// gitVariables are all that git gets: they lead to it, and to the user's list of ignored files.
var gitVariables = []string{"PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}

// An auditor runs git in folders that agents have written: fenced, and offline.
type auditor struct{ site *layout.Site }

func (a *auditor) at(store, dir string, derived bool) (_ *environment.Environment, err error) {
	if a.site == nil {
		if a.site, err = layout.Open(); err != nil {
			return nil, err
		}
	}
	env := &environment.Environment{
		Machine: machine.Local{Site: a.site}, Site: a, Dir: dir, Root: dir, Store: store, Derived: derived,
		Grant: grant.Grant{Local: grant.Read, User: grant.Read, System: grant.Read, Online: grant.None},
	}
	for _, name := range gitVariables {
		if value, set := os.LookupEnv(name); set {
			env.Vars = append(env.Vars, name+"="+value)
		}
	}
	return env, nil
}

// Complete implements [environment.Site].
func (*auditor) Complete(request layout.Request) (layout.Request, error) { return request, nil }

// Tell implements [environment.Site]. A gap in the hardening is of no account to a git that starts no program.
func (*auditor) Tell(machine.Notice) {}

func (a *auditor) close() {
	if a.site != nil {
		_ = a.site.Close() // the next run removes what stays
	}
}
