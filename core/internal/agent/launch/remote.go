package launch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/login"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// rotationPoll is how often a lent sign-in is taken back, so that a lost link seldom takes a rotated token with it.
const rotationPoll = 500 * time.Millisecond

// A remoteSetup fits a CLI to a machine other than this one.
type remoteSetup struct {
	*CLI
	launcher *Launcher
	facts    machine.Facts
	manifest plugin.Manifest
}

// inheritVariables puts the machine's own variables under the account's.
func (r remoteSetup) inheritVariables() {
	env, hushed := r.order.Env, r.manifest.Hush().Hushed
	switches := settings.Environ(slices.Concat(r.facts.Env, env.Named, r.agent.Account.Vars))
	signsIn := slices.Concat(hushed, r.manifest.CloudKeys(func(name string) string { return switches[name] }))
	inherited := slices.Concat(scope.InheritFrom(r.facts.Env, signsIn).Passed.Environ(), env.Named)
	if r.agent.Provider() != "" {
		inherited = environment.Without(inherited, hushed)
	}
	r.agent.Account.Vars = slices.Concat(inherited, r.agent.Account.Vars)
}

// findProgram seeks the CLI on the machine, and failing that sends this machine's copy.
// It returns the program's path after links.
func (r remoteSetup) findProgram(ctx context.Context) (resolved string, err error) {
	cli := &r.agent.Adapter.CLI
	vars := settings.Environ(r.agent.Account.Vars)
	name := r.agent.programName(vars)
	if cli.Path, resolved, err = r.on.Find(ctx, name, vars["PATH"]); err != nil {
		return "", err
	}
	why := "is not on the PATH of " + r.facts.Name
	if cli.Path != "" {
		if len(cli.Allowed) == 0 {
			return resolved, nil
		}
		version, err := r.askVersion(ctx)
		if err != nil || cli.Allowed.Holds(version) {
			return resolved, err
		}
		why = fmt.Sprintf("is version %s on %s, and the project pins %s", cmp.Or(version, "unknown"), r.facts.Name, cli.Allowed)
	}
	own, err := r.order.Agent.sendable(r.facts, name, why)
	if err != nil {
		return "", err
	}
	if _, told := r.launcher.sent.LoadOrStore(name, true); !told {
		r.owner.Note(fmt.Sprintf("%s %s, which gets this machine's copy", name, why))
	}
	defer r.owner.PauseWatchdog()()
	if cli.Path, err = r.on.Send(ctx, own, name); err != nil {
		return "", err
	}
	_, err = r.askVersion(ctx) // shows whether the copy runs there
	return cli.Path, err
}

func (r remoteSetup) askVersion(ctx context.Context) (string, error) {
	if len(r.manifest.VersionArgs) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	program := r.agent.Adapter.CLI.Path
	printed, said := &machine.Excerpt{Head: keptStderr}, &machine.Excerpt{Tail: keptStderr}
	command := machine.Command{Argv: append([]string{program}, r.manifest.VersionArgs...), Dir: "/", Env: r.agent.Account.Vars, Stderr: said}
	status, err := machine.Run(ctx, r.on, command, printed)
	if err == nil && status != 0 {
		err = failure.New(failure.Missing, "%s does not run on its machine (%s), which may lack a library; install it there with: %s",
			program, strings.TrimSpace(said.String()), r.manifest.Install)
	}
	return adapter.VersionIn([]byte(printed.String())), err
}

// findHome chooses the CLI's home. Without an account, that is the machine's own. An account gets
// a home with none of the user's settings, inside a folder of hmz's, which findHome returns.
func (r remoteSetup) findHome(ctx context.Context) (folder string, err error) {
	if r.agent.Provider() == "" {
		own := settings.Environ(r.facts.Env)
		r.home = layout.HomeUnder(r.manifest.Home, r.order.Env.Dir, func(name string) string { return own[name] })
		return "", nil
	}
	if err := r.checkAccount(); err != nil {
		return "", err
	}
	// The folder outlasts a lost link, so that the conversation survives. One that holds
	// a sign-in is a private folder instead, which the machine deletes when the link is lost.
	acct := &r.agent.Account
	folder = path.Join(r.facts.Homes, fmt.Sprintf("%.6x", sha256.Sum256([]byte(r.order.Session+" "+r.agent.Adapter.Name+" "+acct.Name))))
	signIn := r.order.Agent.loginPaths()
	r.hasLogin = !r.agent.Gated() && len(signIn.Read()) > 0
	if r.hasLogin {
		if folder, err = r.on.PrivateDir(ctx); err != nil {
			return "", err
		}
	}
	r.home = path.Join(folder, "home", r.manifest.Home.Sub)
	acct.Home = r.home
	acct.Writes = []string{folder}
	acct.Reads = nil
	acct.Vars = append(acct.Vars, r.manifest.Home.Env+"="+path.Join(folder, "home"))
	for entry, variable := range r.manifest.Moves {
		acct.Vars = append(acct.Vars, variable+"="+path.Join(folder, entry))
	}
	seeds := []bundle.File{}
	for entry, content := range r.manifest.Seeds {
		seeds = append(seeds, bundle.File{Name: strings.TrimPrefix(entry, "home/"), Data: []byte(content), Mode: 0o600})
	}
	if err := machine.WriteFiles(r.on, r.home, seeds); err != nil || !r.hasLogin {
		return folder, err
	}
	return folder, r.lend(ctx, signIn, folder)
}

// checkAccount refuses an account that cannot be used on the machine, or whose key would travel
// there. It tells the user of any other secret that the account sends along.
func (r remoteSetup) checkAccount() error {
	acct, to := r.order.Agent.Account, r.facts.Name
	if r.manifest.Home.Env == "" {
		return failure.New(failure.Unsupported, "%s has no variable for its home, so an account cannot follow it to %s; sign it in there, and leave out @%s", r.agent.Adapter.Name, to, acct.Name)
	}
	vars := settings.Environ(acct.Vars)
	for _, name := range acct.Variables {
		if !slices.Contains(acct.Secrets, vars[name]) {
			continue
		}
		if slices.ContainsFunc(r.manifest.Keys, func(key plugin.Key) bool { return key.Variable == name }) {
			return failure.New(failure.Unsupported, "the account %s goes direct, so its key would travel to %s; use one that goes through the gateway", acct.Name, to)
		}
		r.owner.Notice(fmt.Sprintf("the account's %s goes to %s for as long as the CLI runs there", name, to))
	}
	return nil
}

// lend copies a sign-in into a folder of the machine, and keeps taking back its changes until the CLI closes.
// One turn has a sign-in at a time, and others wait. A turn that the holder's own hook or tool asks for is refused.
func (r remoteSetup) lend(ctx context.Context, signIn login.Paths, folder string) error {
	lock, err := r.lockLogin(ctx)
	if err != nil {
		return err
	}
	r.launcher.lentTo.Store(r.order.Agent.Account.Home, r.order.Session)
	drops := r.on.Drops()
	loan, err := signIn.Lend(r.on, folder)
	stop := make(chan struct{})
	var polling sync.WaitGroup
	polling.Go(func() {
		for r.on.Drops() == drops {
			select {
			case <-time.After(rotationPoll):
				_ = loan.TakeBack() // only the last attempt's failure matters
			case <-stop:
				if err := loan.TakeBack(); err != nil {
					r.owner.Note(fmt.Sprintf("the login %s may have changed on another machine, and was not written back: %v", r.agent.Account.Name, err))
				}
				return
			}
		}
	})
	r.onClose(func() { close(stop) })
	r.onClose(polling.Wait)
	r.onCloseIfLinked(func() { _ = machine.RemoveAll(r.on, folder) }) // failing that, it goes with the link
	r.onClose(func() {
		r.launcher.lentTo.Delete(r.order.Agent.Account.Home)
		lock.Close()
	})
	return err
}

// lockLogin waits until no other machine has the account's sign-in, since a token that rotates is good only once.
func (r remoteSetup) lockLogin(ctx context.Context) (*os.File, error) {
	acct := r.order.Agent.Account
	dir, err := paths.Machine()
	if err != nil {
		return nil, err
	}
	lock, err := filelock.Open(filepath.Join(dir, fmt.Sprintf(".login.%.8x.lock", sha256.Sum256([]byte(acct.Home)))))
	if err != nil {
		return nil, err
	}
	if filelock.Try(lock, filelock.Exclusive) == nil {
		return lock, nil
	}
	if holder, known := r.launcher.lentTo.Load(acct.Home); known && slices.Contains(r.order.Callers, holder.(string)) {
		lock.Close()
		return nil, failure.New(failure.Unsupported, "the login %s is lent to the turn whose hook or tool asks for this one; give this role another account, or run it here", acct.Name)
	}
	r.owner.Notice(fmt.Sprintf("waiting for the login %s, which another turn has on another machine", acct.Name))
	defer r.owner.PauseWatchdog()()
	if err := filelock.Wait(ctx, lock, filelock.Exclusive); err != nil {
		lock.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return lock, nil
}

// A RemoteHome is a CLI's home on another machine. Its methods do nothing on nil.
type RemoteHome struct {
	on       machine.Machine
	drops    int // the machine's count of lost links when the home was set up
	manifest plugin.Manifest
	dir      string
	local    string // the folder of this machine that conversations are fetched into
	folder   string // what hmz made for an account's home; "" if the home is the machine's own
	onlyCopy bool   // a fetch has failed, so the home has turns that are nowhere else
}

// Fetch brings the files of a conversation to this machine.
func (h *RemoteHome) Fetch(id string) (err error) {
	if h == nil || h.dir == "" || id == "" {
		return nil
	}
	files := bundle.Choice{Names: plugin.SessionPatterns(h.manifest.Sessions, id)}
	for range 3 { // the CLI may be rewriting a file
		err = machine.SyncFolders(context.Background(), h.on, h.dir, machine.Local{}, h.local, files, machine.Update)
		if err == nil {
			return nil
		}
	}
	h.onlyCopy = true
	return fmt.Errorf("could not be brought from %s on its machine: %w", h.dir, err)
}

// Clean removes an account's whole home, or else one conversation from the machine's own.
// It ignores failures, since whatever stays behind is only a copy.
func (h *RemoteHome) Clean(c archive.Conversation) {
	if h == nil || h.dir == "" || h.onlyCopy || h.on.Drops() != h.drops {
		return
	}
	if h.folder != "" {
		_ = machine.RemoveAll(h.on, h.folder)
		return
	}
	home, err := h.on.OpenDir(h.dir)
	if err != nil {
		return
	}
	defer home.Close()
	patterns := c.Patterns(h.manifest)
	entries, _ := home.List(bundle.Choice{Names: patterns, AnyLink: true})
	for _, entry := range entries {
		for _, pattern := range patterns {
			if matches, _ := path.Match(pattern, entry.Name); matches {
				_ = home.RemoveAll(entry.Name)
			}
		}
	}
}
