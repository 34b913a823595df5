// Package control lets people watch and direct a run while it lasts. [Host] answers the run's
// socket. [Steering], [Questions] and [Activity] are the state that it shares with the executor.
package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/calls"
	"hmz.local/core/internal/run/envs"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// Parts are the parts of a run that a [Host] reads and directs. None of them knows the Host.
type Parts struct {
	Plan      *plan.Plan
	Stream    *stream.Stream
	Calls     *calls.Tracker
	Envs      *envs.Table
	Pool      *session.Pool
	Steering  *Steering
	Questions *Questions
	Activity  *Activity
	Board     *board.Tracker
}

// A Host is a run as front ends see it: its [live.Host].
type Host struct {
	*Questions
	run      Parts
	notifier *notifier
	stopping context.Context // ends when the run is told to stop

	open     context.Context // ends then too, or at Close
	shut     context.CancelFunc
	mu       sync.Mutex // keeps a request from beginning while open ends
	requests sync.WaitGroup
	asides   atomic.Int64 // how many there have been
}

// NewHost returns the host of a run that stops when ctx ends. From now on, alerts go to the user's notify command and phone.
func NewHost(ctx context.Context, run Parts) *Host {
	h := &Host{Questions: run.Questions, run: run, stopping: ctx}
	h.open, h.shut = context.WithCancel(ctx)
	h.notifier = newNotifier(run.Plan, h.noteIfOpen)
	h.phone = newPhone(run)
	run.Stream.Observe(func(events []event.Event) {
		h.notifier.tell(events)
		if h.phone != nil {
			h.phone.Observe(events)
		}
	})
	run.Calls.Root.Meter.OnSwitch(run.Stream.Changed)
	context.AfterFunc(ctx, run.Stream.Changed)
	return h
}

// begin admits a request that needs the sessions, the journal or the epic. Close waits until end is called.
func (h *Host) begin() (end func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open.Err() != nil {
		return nil, fmt.Errorf("the run is ending; `hmz epic log %s` shows what it did", h.run.Plan.Epic)
	}
	h.requests.Add(1)
	return h.requests.Done, nil
}

// noteIfOpen drops a note that would come after the run's last event.
func (h *Host) noteIfOpen(text string) {
	if end, err := h.begin(); err == nil {
		defer end()
		h.run.Stream.Note(text)
	}
}

// Close follows the flow's return. It refuses new requests, and waits for those under way.
func (h *Host) Close() {
	h.mu.Lock()
	h.shut()
	h.mu.Unlock()
	h.requests.Wait()
	for _, unheard := range h.run.Steering.waiting {
		if unheard.missed {
			continue
		}
		h.run.Stream.Note(fmt.Sprintf("%s took no turn that could hear: %.200s", unheard.addressee(), h.Mask(unheard.Text)))
	}
}

// NotifyEnded gives the run's Ended event to the user's notify command.
func (h *Host) NotifyEnded(ended event.Event) { h.notifier.tell([]event.Event{ended}) }

// Mask implements [live.Host].
func (h *Host) Mask(text string) string { return h.run.Stream.Mask(text) }

// Stop implements [live.Host].
func (h *Host) Stop(by string, force bool) {
	h.run.Stream.Abort(failure.New(failure.Stopped, "%s stopped the run", by))
	if force {
		h.run.Pool.Halt()
	}
}

// Say implements [live.Host].
func (h *Host) Say(by, to, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("there is nothing to say; give some words")
	}
	end, err := h.begin()
	if err != nil {
		return err
	}
	defer end()
	if (plugin.Turn{Prompt: text}).Compaction() {
		return h.run.Steering.compact(to)
	}
	return h.run.Steering.say(by, to, text)
}

// Status implements [live.Host].
func (h *Host) Status() live.Status {
	root := h.run.Calls.Root
	spent := root.Meter.Spent()
	status := live.Status{
		State: epic.Running, At: time.Now(), Sessions: h.run.Steering.status(),
		Budget: h.run.Plan.Budget, Usage: root.UsageNow(), Seconds: spent.Elapsed.Seconds(), Ticking: root.Meter.Ticking(), QuotaUsed: spent.Quota,
	}
	if h.stopping.Err() != nil {
		status.State = live.Stopping
	}
	status.Branches, status.StartsAt = h.run.Activity.status()
	status.Board = h.run.Board.Board(live.MaxItems)
	status.Resting, status.Quotas = h.accounts()
	status.Questions, status.Away = h.run.Questions.status()
	return status
}

// accounts returns the run's accounts that have met a limit, the first to wake first,
// and what is known of each subscription.
func (h *Host) accounts() (resting []live.Rest, quotas []live.Quota) {
	seen := map[quota.Payer]bool{}
	for _, lineup := range h.run.Plan.Agents {
		for _, account := range lineup.Chain.Consumers {
			if limit := account.Limit(time.Now(), h.run.Calls.Root.Meter.Reserve()); limit != nil {
				rest := live.Rest{Account: account.String(), Until: limit.ResetAt.UTC(), Why: limit.Message}
				if !slices.Contains(resting, rest) {
					resting = append(resting, rest)
				}
			}
			if seen[account.Payer] {
				continue
			}
			seen[account.Payer] = true
			if reading := account.Reading(time.Now()); len(reading.Windows) > 0 {
				quotas = append(quotas, live.Quota{Account: account.String(), Reading: reading})
			}
		}
	}
	slices.SortStableFunc(resting, func(a, b live.Rest) int { return a.Until.Compare(b.Until) })
	return resting, quotas
}

const asideBrief = "A person who watches this work has a side question. Answer it briefly. Change nothing, and do not go on with the work."

// Aside implements [live.Host]. What the answer costs counts against the run's budget.
func (h *Host) Aside(ctx context.Context, to, question string) (string, error) {
	if strings.TrimSpace(question) == "" {
		return "", errors.New("there is no question; give one")
	}
	end, err := h.begin()
	if err != nil {
		return "", err
	}
	defer end()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(h.open, func() { cancel(errors.New("the run ended before the side question was answered")) })()

	aside, prompt, err := openAside(ctx, h.run, fmt.Sprint("aside", h.asides.Add(1)), to)
	if err != nil {
		return "", err
	}
	defer aside.Close()
	meter := budget.NewMeter(h.run.Calls.Root.Meter, "turn", budget.Limits{})
	defer meter.Stop()
	booking := h.run.Calls.Book(h.run.Calls.Root)
	reply, err := aside.Turn(ctx, session.Request{
		Prompt: prompt + "\n\n" + question, Meter: meter, Spending: booking.Update, Late: booking.Late, Identified: func(archive.Conversation) {},
	})
	booking.CloseWithoutOutcome(reply.Usage)
	return reply.Text, err
}

// openAside returns a read-only fork of the newest session that to may mean. If there is
// nothing to fork, it returns a new session, and a prompt that sums up the role's work.
// Either has the role's grant without writing, and no hooks, tools or skills of hmz's. It is fenced even under --no-fence,
// and refused where that cannot be done. Its conversation is kept in the epic's sessions/, but not in the journal or the
// events.
func openAside(ctx context.Context, run Parts, id, to string) (_ *session.Session, prompt string, err error) {
	role, newest, err := run.Steering.newest(to)
	if err != nil {
		return nil, "", err
	}
	var env *environment.Environment
	var parent archive.Conversation
	var placement launch.Placement
	if newest != nil {
		env = newest.env
		parent = newest.session.Forkable()
		placement = newest.session.Placement()
	} else if env, err = run.Envs.Get(ctx, effect.Workspace, run.Plan.Role(role).Grant); err != nil {
		return nil, "", err
	}
	env = env.Under(envs.ReadOnly(env.Grant))
	if env.Fencer == nil { // an aside is fenced even if the run is not
		if !env.Machine.IsLocal() {
			return nil, "", errors.New("a side question must be read-only, and this run is unfenced on that machine; resume it without --no-fence")
		}
		env.Fencer = run.Envs.Fencer
	}
	prompt = asideBrief
	if parent.ID == "" {
		prompt += summary(run.Stream.Dir(), role)
	}
	aside, err := run.Pool.NewAside(id, run.Plan.Agents.Of(role), env, placement, parent)
	return aside, prompt, err
}

// summary lists a role's latest steps in an epic. It leaves out other roles', which the flow may keep from this one.
func summary(dir, role string) string {
	const window, kept = 1000, 60
	records, _ := live.Before(dir, live.End, window) // without them, the agent can still answer from the files
	records = slices.DeleteFunc(records, func(r live.Record) bool {
		return r.Agent != role || !slices.Contains([]event.Kind{event.Begins, event.Text, event.Tool, event.Took, event.Failed}, r.Kind)
	})
	var text strings.Builder
	for _, r := range records[max(0, len(records)-kept):] {
		fmt.Fprintf(&text, "%s: %.1500s\n", r.Kind, r.Text)
	}
	return fmt.Sprintf("\n\nThe latest steps of the agent %q, for your information:\n\n<steps>\n%s</steps>", role, &text)
}
