package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// checkFences refuses a grant that this machine cannot hold, before anything starts.
func (r *Run) checkFences(ctx context.Context) error {
	if r.request.NoFence {
		r.notes = slices.Insert(r.notes, 0, "this run is unfenced (--no-fence): its agents and commands can do all that you can")
		return nil
	}
	if r.earlier != nil && !r.earlier.Began.Fenced {
		r.notes = append(r.notes, r.earlier.Name+" was unfenced, and this run is fenced; add --no-fence to go on without one")
	}
	if r.request.Detached && fence.Probe().Namespaces {
		// The user is likely to write a flow while this run lasts, and a new folder would be taken for an agent's.
		_ = os.Mkdir(paths.Project(r.request.Workspace), 0o755) // failing that, the sweep stays in force
	}
	go fence.Probe() // which forks, while the rest reads
	var silent []string
	r.installed, silent = r.finder.Installed(ctx)
	r.installed = append(r.installed, r.accountHomes()...)
	for _, name := range silent {
		r.gaps = append(r.gaps, "the adapter "+name+" gave no manifest, so the fence does not know its CLI's settings; see `hmz plugin list`")
	}
	requests := r.fenceRequests()
	roles := slices.Sorted(maps.Keys(requests))
	gaps, faults := make([][]string, len(roles)), make([]error, len(roles))
	var checking sync.WaitGroup
	for i, role := range roles {
		request := r.complete(requests[role])
		checking.Go(func() {
			if gaps[i], faults[i] = r.checkFence(request); faults[i] != nil {
				faults[i] = fmt.Errorf("%s: %w", role, faults[i])
			}
		})
	}
	checking.Wait()
	r.gaps = append(r.gaps, slices.Concat(gaps...)...)
	return errors.Join(faults...)
}

func (r *Run) checkFence(request layout.Request) (gaps []string, err error) {
	plan, err := layout.Resolve(request)
	if err != nil {
		return nil, err
	}
	gaps, err = fence.Probe().Hold(plan.Policy)
	for _, path := range plan.Missing {
		gaps = append(gaps, path+" is granted for writing, but does not exist and cannot be made from inside the fence; make it first")
	}
	for _, pointer := range plan.Unbelieved {
		gaps = append(gaps, fmt.Sprintf("the project's %s points at %s, which stays hidden, since an agent or a stranger may have written that; "+
			"to show it, put this in %s: fence: {read: [%[2]q]}", pointer.From, pointer.To, settings.Path()))
	}
	return gaps, cmp.Or(r.checkHosts(request), err)
}

// fenceRequests returns, by role, what each agent and each environment's commands ask for.
func (r *Run) fenceRequests() map[string]layout.Request {
	requests := map[string]layout.Request{}
	dirs := r.workdirs()
	for _, role := range append(slices.Clone(r.flow.Envs), r.flow.WorkspaceRole()) {
		if dir, filled := dirs[role.Name]; filled && r.posts[role.Name] == nil {
			requests["environment "+role.Name] = r.environment(machine.Local{}, dir).Under(role.Grant).Request()
		}
	}
	for _, lineup := range r.agents {
		request := r.environment(machine.Local{}, r.request.Workspace).Under(r.roleOf(lineup.Agent).Grant).Request()
		for i, a := range lineup.All() {
			key := "role " + a.Role
			if i > 0 {
				key += ", fallback " + lineup.Chain.Places[i].String()
			}
			request.CLI = a.Needs(a.Account.Vars)
			requests[key] = request
		}
	}
	return requests
}

// complete adds what is the same for all the run's fences.
func (r *Run) complete(request layout.Request) layout.Request {
	request.Extra, request.Installed = r.user.Fence, r.installed
	request.Trees = slices.Concat(request.Trees, r.trees())
	request.Named = r.namedFor(request.CLI)
	_, request.Fixed = r.private.paths()
	grants := []grant.Grant{r.user.Fence, r.flow.Workspace} // a callee's are no wider
	for _, role := range r.flow.Roles {
		grants = append(grants, role.Grant)
	}
	for _, role := range r.flow.Envs {
		grants = append(grants, role.Grant)
	}
	for _, g := range grants {
		if request.Written = append(request.Written, g.Write...); g.User == grant.All {
			request.Written = append(request.Written, "~")
		}
	}
	return request
}

// checkHosts refuses a fence in which a CLI could do nothing.
func (r *Run) checkHosts(request layout.Request) error {
	cli := request.CLI
	if cli == nil || request.Grant.Online == grant.All || len(cli.Hosts)+len(request.Grant.Hosts)+len(r.user.Fence.Hosts) > 0 {
		return nil
	}
	if _, added := r.finder.Added[cli.Name]; added {
		return failure.New(failure.Sandboxed, "%s would reach no model offline; name its hosts under clis.%[1]s.hosts in the settings", cli.Name)
	}
	if cli.NeedsHost {
		return failure.New(failure.Sandboxed, "%s would reach no model offline, since its adapter opens no host; use another CLI for this role, or name its servers in the role's hosts", cli.Name)
	}
	return nil
}

// A site is the run's [environment.Site] on one machine, or on those of one runtime.
type site struct {
	run    *Run
	stream *stream
	where  string   // goes before a gap of another machine
	told   sync.Map // each notice that has been
}

func (s *site) Complete(request layout.Request) (layout.Request, error) {
	return s.run.complete(request), s.run.checkHosts(request)
}

func (s *site) Tell(notice machine.Notice) {
	s.stream.undone.add(s.where, notice)
	e := event.Event{At: time.Now(), Kind: event.Notice, Text: notice.Text}
	if notice.Gap {
		e.Kind, e.Text = event.Note, s.where+e.Text
	}
	if _, told := s.told.LoadOrStore(e.Text, true); !told {
		s.stream.Emit(e)
	}
}
