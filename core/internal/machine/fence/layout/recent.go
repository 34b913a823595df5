package layout

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/machine/fence/facts"
)

// mostRecent bounds the plans that a run keeps.
const mostRecent = 32

// recentPlans are the plans of hmz's own git commands, which are many and mostly alike. A plan follows from its
// request, hmz's variables and the answers in its log, so it is used again only while all three are the same. Every
// step that runs for git must therefore look at the disk through the planner's log.
type recentPlans struct {
	mu    sync.Mutex
	plans []*recentPlan // the one that was used longest ago first
}

type recentPlan struct {
	request Request
	environ []string
	log     *facts.Log
	plan    Plan
}

// resolve returns a plan for a process that is about to start. Its fields may be replaced, but not modified.
func (r *recentPlans) resolve(request Request, scratch, files string) (*Plan, error) {
	if request.Git == nil || request.CLI != nil || request.Runner != nil || files != "" {
		return resolve(request, scratch, files, false, nil)
	}
	request.Git = new(*request.Git)
	request.Env = slices.DeleteFunc(slices.Clone(request.Env), func(variable string) bool { // git's plan reads no others
		name, value, _ := strings.Cut(variable, "=")
		return !strings.HasPrefix(value, "/") || !namesCertificates(name)
	})
	next := &recentPlan{request: request, environ: os.Environ(), log: new(facts.Log)}
	if old := r.find(next); old != nil && old.log.Holds() {
		r.keep(old)
		return new(old.plan), nil
	}
	plan, err := resolve(request, scratch, "", false, next.log)
	if err != nil {
		return nil, err
	}
	next.plan = *plan
	r.keep(next)
	return plan, nil
}

func (p *recentPlan) isFor(other *recentPlan) bool {
	return p == other || p.request.Workdir == other.request.Workdir && *p.request.Git == *other.request.Git &&
		slices.Equal(p.environ, other.environ) && reflect.DeepEqual(&p.request, &other.request)
}

func (r *recentPlans) find(wanted *recentPlan) *recentPlan {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.plans, wanted.isFor); i >= 0 {
		return r.plans[i]
	}
	return nil
}

// keep puts a plan last, in place of any other for the same request.
func (r *recentPlans) keep(plan *recentPlan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plans = append(slices.DeleteFunc(r.plans, plan.isFor), plan)
	if len(r.plans) > mostRecent {
		r.plans = slices.Delete(r.plans, 0, 1)
	}
}
