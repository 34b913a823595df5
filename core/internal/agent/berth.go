package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A berth is how a CLI runs on the session's machine.
type berth struct {
	Agent          // with that machine's paths and variables
	program string // after links
	home    string
	root    bool

	drops    int    // of the machine, before the link that it was made on
	folder   string // on another machine, what was made for an account
	lent     bool   // a login's files are in it
	stranded bool   // the conversation could not be brought home
}

func (s *Session) drops() int {
	if s.far == nil {
		return 0
	}
	return s.far.Drops()
}

// onLink has undo called as the session disconnects, unless what it undoes went with a link.
func (s *Session) onLink(undo func()) {
	drops := s.drops()
	s.releases = append(s.releases, func() {
		if s.drops() == drops {
			undo()
		}
	})
}

func (s *Session) homeOf(agent Agent) string {
	if s.far == nil {
		return agent.home(s.env.Dir)
	}
	return filepath.Join(s.crew.landing, agent.Adapter.Name)
}

// findBerth readies the machine for a CLI that goes on from a conversation, which may be zero.
func (s *Session) findBerth(ctx context.Context, from Conversation) error {
	if s.far == nil {
		s.berth = berth{Agent: s.agent, home: s.home, root: os.Geteuid() == 0}
		s.berth.program, _ = filepath.EvalSymlinks(s.agent.Adapter.CLI.Path) // if it is gone, starting it will say so
		return s.agent.Adapter.CLI.Err
	}
	facts, err := s.far.Facts(ctx)
	if err != nil {
		return err
	}
	b, manifest := berth{Agent: s.agent, root: facts.Root, drops: s.drops()}, s.agent.Adapter.Manifest
	switches := settings.Environ(slices.Concat(facts.Env, s.env.Named, b.Account.Vars))
	signsIn := slices.Concat(manifest.Hush().Hushed, manifest.CloudKeys(func(name string) string { return switches[name] }))
	inherited := slices.Concat(scope.InheritFrom(facts.Env, signsIn).Passed.Environ(), s.env.Named)
	if b.Provider() != "" {
		inherited = environment.Without(inherited, manifest.Hush().Hushed)
	}
	b.Account.Vars = append(inherited, b.Account.Vars...)
	if err := s.findProgram(ctx, &b, facts); err != nil {
		return err
	}
	if b.Provider() == "" {
		own := settings.Environ(facts.Env)
		b.home = layout.HomeUnder(manifest.Home, s.env.Dir, func(name string) string { return own[name] })
	} else if err := s.furnish(ctx, &b, facts); err != nil {
		return err
	}
	s.berth = b
	return machine.SyncFolders(ctx, machine.Local{}, s.home, s.far, b.home, s.filesOf(from), machine.TopUp)
}

// furnish makes a home for an account, with none of the user's settings.
func (s *Session) furnish(ctx context.Context, b *berth, facts machine.Facts) (err error) {
	manifest, account := b.Adapter.Manifest, &b.Account
	if manifest.Home.Env == "" {
		return failure.New(failure.Unsupported, "%s has no variable for its home, so an account cannot follow it to %s; sign it in there, and leave out @%s", b.Adapter.Name, facts.Name, account.Name)
	}
	if err := s.checkCrossing(*b, facts.Name); err != nil {
		return err
	}
	login := loginOf(s.agent)
	// It outlasts a link, for the conversation's sake. A login's does not, for the login's.
	b.folder = path.Join(facts.Homes, fmt.Sprintf("%.6x", sha256.Sum256([]byte(s.id+" "+b.Adapter.Name+" "+account.Name))))
	if b.lent = !b.Gated() && login.exists(); b.lent {
		if b.folder, err = s.far.PrivateDir(ctx); err != nil {
			return err
		}
	}
	b.home = path.Join(b.folder, "home", manifest.Home.Sub)
	account.Home, account.Writes, account.Reads = b.home, []string{b.folder}, nil
	account.Vars = append(account.Vars, manifest.Home.Env+"="+path.Join(b.folder, "home"))
	for place, variable := range manifest.Moves {
		account.Vars = append(account.Vars, variable+"="+path.Join(b.folder, place))
	}
	seeds := []bundle.File{}
	for place, content := range manifest.Seeds {
		seeds = append(seeds, bundle.File{Name: strings.TrimPrefix(place, "home/"), Data: []byte(content), Mode: 0o600})
	}
	if err := machine.WriteFiles(s.far, b.home, seeds); err != nil || !b.lent {
		return err
	}
	return s.lend(ctx, login, b.folder)
}

// checkCrossing keeps a key here, and tells of any other secret that the account sends along.
func (s *Session) checkCrossing(b berth, to string) error {
	vars := settings.Environ(s.agent.Account.Vars)
	for _, name := range b.Account.Variables {
		switch {
		case !slices.Contains(b.Account.Secrets, vars[name]):
		case slices.ContainsFunc(b.Adapter.Manifest.Keys, func(key plugin.Key) bool { return key.Variable == name }):
			return failure.New(failure.Unsupported, "the account %s goes direct, so its key would travel to %s; use one that goes through the gateway", b.Account.Name, to)
		default:
			s.notice(fmt.Sprintf("the account's %s goes to %s for as long as the CLI runs there", name, to))
		}
	}
	return nil
}

// forwardGate turns the gateway's address in a spec into one that leads to it from the CLI's machine.
func (s *Session) forwardGate(ctx context.Context, spec *plugin.Spec) error {
	if s.far == nil || s.gateAddr == "" {
		return nil
	}
	near := s.gateAddr
	far, err := s.far.Forward(ctx, near)
	urls := []*string{&s.gateAddr, &spec.Endpoint.URL, &spec.HookServer.URL}
	for i := range spec.MCP {
		urls = append(urls, &spec.MCP[i].URL)
	}
	for _, url := range urls {
		*url = strings.Replace(*url, near, far, 1)
	}
	return err
}
