package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/event"
	"hmz.local/core/internal/fence"
	"hmz.local/core/internal/fence/layout"
	"hmz.local/core/internal/grant"
	"hmz.local/core/internal/machine"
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
	var silent []string
	r.installed, silent = r.finder.Installed(ctx)
	r.installed = append(r.installed, r.accountHomes()...)
	for _, name := range silent {
		r.gaps = append(r.gaps, "the adapter "+name+" gave no manifest, so the fence does not know its CLI's settings; see `hmz plugin list`")
	}
	requests := r.fenceRequests()
	var faults []error
	for _, role := range slices.Sorted(maps.Keys(requests)) {
		plan, err := layout.Resolve(r.complete(requests[role]))
		var gaps []string
		if err == nil {
			gaps, err = r.hold(requests[role], plan.Policy)
			for _, path := range plan.Missing {
				gaps = append(gaps, path+" is granted for writing, but does not exist and cannot be made from inside the fence; make it first")
			}
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", role, err))
		}
		r.gaps = append(r.gaps, gaps...)
	}
	return errors.Join(faults...)
}

// fenceRequests returns, by role, what each agent and each environment's commands ask for.
func (r *Run) fenceRequests() map[string]layout.Request {
	requests := map[string]layout.Request{}
	dirs := r.workdirs()
	for _, role := range append(slices.Clone(r.flow.Envs), r.flow.WorkspaceRole()) {
		if dir, filled := dirs[role.Name]; filled {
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

// hold returns the gaps that this machine leaves in a policy.
func (r *Run) hold(request layout.Request, policy fence.Policy) (gaps []string, err error) {
	if cli := request.CLI; cli != nil && !policy.Online && len(cli.Hosts)+len(request.Grant.Hosts) == 0 {
		if _, added := r.finder.Added[cli.Name]; added {
			return nil, failure.New(failure.Sandboxed, "%s would reach no model offline; name its hosts under clis.%[1]s.hosts in the settings", cli.Name)
		}
	}
	return fence.Probe().Hold(policy)
}

// A site is the run's [environment.Site] on this machine.
type site struct {
	*layout.Site
	run    *Run
	stream *stream

	told     sync.Map   // each gap and host that has been
	sweeping sync.Mutex // or two branches would both find one file
}

// openSite returns nil for an unfenced run.
func (r *Run) openSite(stream *stream) (*site, error) {
	if r.request.NoFence {
		return nil, nil
	}
	opened, err := layout.Open()
	if err != nil {
		return nil, err
	}
	return &site{Site: opened, run: r, stream: stream}, nil
}

func (s *site) close() {
	if s != nil {
		_ = s.Close() // the next run removes what is left
	}
}

func (s *site) Lay(request layout.Request, files string) (*layout.Plan, error) {
	plan, err := s.Site.Lay(s.run.complete(request), files)
	if err != nil {
		return nil, err
	}
	gaps, err := s.run.hold(request, plan.Policy)
	s.state(gaps)
	return plan, err
}

func (s *site) state(gaps []string) {
	for _, gap := range gaps {
		s.once(event.Note, gap)
	}
}

func (s *site) Blocked(host string) {
	s.once(event.Notice, fmt.Sprintf("the fence blocked %s; to open it, add it to hosts in the grant, or under fence in the settings", host))
}

func (s *site) Sweep(plan *layout.Plan) (whole bool) {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	for _, notice := range plan.Sweep() {
		s.once(event.Notice, notice)
	}
	lapsed := plan.Lapsed()
	for _, path := range lapsed {
		s.once(event.Notice, path+" was replaced from outside during a turn or command, which could write it from then on; check it")
	}
	return len(lapsed) == 0
}

func (s *site) once(kind event.Kind, text string) {
	if _, told := s.told.LoadOrStore(text, true); !told {
		s.stream.Emit(event.Event{At: time.Now(), Kind: kind, Text: text})
	}
}
