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

// recentPlans are the plans of a flow's commands and of hmz's own git, which are many and mostly alike. A plan follows
// from its request, hmz's variables and the answers in its log, so it is used again only while all three are the same.
// Every step that runs for a command must therefore look at the disk through the planner's log.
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
	if request.CLI != nil || request.Runner != nil || files != "" {
		return resolve(request, scratch, files, false, nil)
	}
	if request.Git != nil {
		request.Git = new(*request.Git)
	}
	request.Env = telling(request)
	next := &recentPlan{request: request, environ: os.Environ(), log: new(facts.Log)}
	if old := r.find(next); old != nil && old.log.Holds() {
		r.keep(old)
		return new(old.plan), nil
	}
	plan, err := resolve(request, scratch, "", false, next.log)
	if err != nil {
		return nil, err
	}
	plan.Policy.Rules = slices.Clip(plan.Policy.Rules) // a failed overlay adds one
	next.plan = *plan
	r.keep(next)
	return plan, nil
}

// telling returns as much of a request's variables as its plan depends on: the paths of certificates, and for a
// flow's command the names of the others.
func telling(request Request) (env []string) {
	for _, variable := range request.Env {
		name, value, isSet := strings.Cut(variable, "=")
		if strings.HasPrefix(value, "/") && namesCertificates(name) {
			env = append(env, variable)
		} else if isSet && request.Git == nil {
			env = append(env, name+"=")
		}
	}
	slices.Sort(env)
	return env
}

func (p *recentPlan) isFor(other *recentPlan) bool {
	return p == other || p.request.Workdir == other.request.Workdir &&
		reflect.DeepEqual(p.request.Git, other.request.Git) &&
		reflect.DeepEqual(&p.request, &other.request) && slices.Equal(p.environ, other.environ)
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
