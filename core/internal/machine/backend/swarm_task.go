package backend

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
)

const placeTimeout = 30 * time.Second

type task struct {
	NodeID string
	Status struct {
		State, Message, Err string
		ContainerStatus     struct{ ContainerID string }
	}
}

// await follows a service's task until it runs.
func (s swarm) await(ctx context.Context, o *order) (t task, err error) {
	since := time.Now() // of the last time that waiting was in order
	err = poll(ctx, func() (bool, error) {
		tasks, err := inspect[task](ctx, s.daemon, "inspect --type=task", "service", "ps", "--quiet", o.name)
		if err != nil {
			return false, err
		}
		if len(tasks) > 0 {
			t = tasks[0]
		}
		reason := cmp.Or(t.Status.Err, t.Status.Message, "the swarm made no task")
		full := strings.Contains(reason, "insufficient resources")
		switch t.Status.State {
		case "running":
			return true, nil
		case "complete", "failed", "rejected", "shutdown", "orphaned", "remove":
			return false, startFailure(errors.New("the task is " + t.Status.State + ": " + reason))
		case "", "new", "allocated", "pending":
			if t.Status.Err != "" {
				o.tell("waiting for a node: " + reason)
			}
			if full && o.Queue {
				since = time.Now()
			}
			never := !full && strings.Contains(reason, "constraints not satisfied") && !strings.Contains(reason, "not available")
			if never || time.Since(since) > placeTimeout {
				return false, failure.New(failure.Limit, "%s; ask for less, or check the runtime's constraints and `docker node ls`", reason)
			}
		default:
			if time.Since(since) > startTimeout {
				return false, failure.New(failure.Dropped, "the task is still %s after %s; pull %s on the nodes first", t.Status.State, startTimeout, o.Image)
			} else if time.Since(since) > placeTimeout {
				o.tell("the task is " + t.Status.State)
			}
		}
		return false, nil
	})
	return t, err
}
