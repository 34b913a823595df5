// Package phone tells the user of a run's questions, limits and end through an ntfy server, and
// takes replies from there. It only makes requests, and listens on no port.
//
// A notification is built from facts that hmz knows. The only text of a flow or an agent in one is a
// question's, after [prose] has gone through it.
package phone

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

const (
	// endTimeout is how long the end of a run waits for the server.
	endTimeout = 3 * time.Second
	// sendTries is how often a message is sent before the server counts as down.
	sendTries = 3
	// The same limit is told once in limitPause. A wait from longWait on is news even after a short one.
	limitPause = 30 * time.Minute
	longWait   = 5 * time.Minute
)

// A Run is what notifications say of the run that sends them.
type Run struct{ Flow, Project, Epic string }

// A Phone sends one run's notifications. Only [Phone.End] waits for the server. It is safe for concurrent use.
type Phone struct {
	server *Server
	run    Run
	note   func(string)
	pause  time.Duration // before the first retry

	ctx        context.Context // ends when End has waited for long enough
	cancel     context.CancelFunc
	tasks      sync.WaitGroup
	complained sync.Once

	mu     sync.Mutex // guards the rest
	ended  bool
	limits map[limit]time.Time // when each was last told
}

type limit struct {
	cli, account string
	kind         failure.Kind
	long         bool
}

// New returns a run's phone. It calls note at most once, to say that the server has failed, and never after End has returned.
func New(server *Server, run Run, note func(string)) *Phone {
	p := &Phone{server: server, note: note, pause: time.Second, limits: map[limit]time.Time{}}
	p.run = Run{Flow: label(run.Flow), Project: label(run.Project), Epic: run.Epic}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// start runs a task in the background, unless the run has ended.
func (p *Phone) start(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ended {
		p.tasks.Go(task)
	}
}

func (p *Phone) complain(err error) {
	p.complained.Do(func() {
		p.note(fmt.Sprintf("%v; the run goes on, and `hmz phone test` tries the server", p.server.failed(err)))
	})
}

// compose returns a message about the run, whose title ends in what.
func (p *Phone) compose(priority int, what string, paragraphs ...string) message {
	return message{
		Title:    fmt.Sprintf("%s in %s %s", p.run.Flow, p.run.Project, what),
		Text:     strings.Join(append(paragraphs, "Run "+p.run.Epic), "\n\n"),
		Priority: priority,
	}
}

// send publishes a message, with a few tries. It says nothing of a failure.
func (p *Phone) send(ctx context.Context, m message) error {
	for try := 1; ; try++ {
		err := p.server.publish(ctx, m)
		if err == nil || isFinal(err) || try == sendTries || !p.rest(ctx, try) {
			return err
		}
	}
}

// post sends a message in the background.
func (p *Phone) post(m message) {
	p.start(func() {
		if err := p.send(p.ctx, m); err != nil {
			p.complain(err)
		}
	})
}

// rest waits, for longer after more failures. It reports whether ctx still lasts.
func (p *Phone) rest(ctx context.Context, failures int) bool {
	const mostDoublings = 5
	select {
	case <-time.After(p.pause << min(max(failures-1, 0), mostDoublings)):
		return true
	case <-ctx.Done():
		return false
	}
}

// Observe tells of each limit among the events. The vendor's own words stay out.
func (p *Phone) Observe(events []event.Event) {
	for _, e := range events {
		if e.Failure != failure.Throttled && e.Failure != failure.Spent {
			continue
		}
		var wait time.Duration
		if e.Kind == event.Notice {
			wait = duration(e.Seconds)
		}
		if !p.isNews(limit{e.CLI, e.Account, e.Failure, wait >= longWait}) {
			continue
		}
		text := label(e.CLI) + " is rate-limited or overloaded."
		if e.Failure == failure.Spent {
			text = label(e.CLI) + " has used up its quota or balance."
		}
		if wait > 0 {
			text += fmt.Sprintf(" The turn waits for %s, until %s.", wait, e.At.Add(wait).Local().Format("Mon 15:04 MST"))
		}
		p.post(p.compose(usual, "has met a limit", text))
	}
}

func (p *Phone) isNews(met limit) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last, told := p.limits[met]; told && time.Since(last) < limitPause {
		return false
	}
	p.limits[met] = time.Now()
	return true
}

// End tells of the run's end, and waits for up to 3 s until all is sent. progress is such as "7 of 20", or "".
// The reason and the value stay out, since they may quote a command's output or a file.
// It is tried once. A run that is refused or killed sends none.
func (p *Phone) End(ended event.Event, progress string) {
	facts := []string{"It took " + duration(ended.Seconds).String() + ", not counting waits."}
	if ended.Usage != nil && ended.Usage.Cost != nil {
		facts = append(facts, fmt.Sprintf("It cost $%.2f.", *ended.Usage.Cost))
	}
	if progress != "" {
		facts = append(facts, "Items: "+progress+".")
	}
	if kind := ended.Ending.Kind; kind != "" && kind != failure.Stopped && kind != failure.Failed {
		facts = append(facts, "Cause: "+label(string(kind))+".")
	}
	if ended.Ending.PullRequest != "" {
		facts = append(facts, "Its pull request is ready.")
	}
	priority, what := usual, "is "+string(ended.Ending.How)
	if ended.Ending.How == event.HowFailed {
		priority, what = urgent, "has failed"
	}
	last := p.compose(priority, what, strings.Join(facts, " "))

	p.mu.Lock()
	p.ended = true
	p.mu.Unlock()
	defer p.cancel()
	defer time.AfterFunc(endTimeout, p.cancel).Stop()
	if err := p.server.publish(p.ctx, last); err != nil {
		p.complain(err)
		p.cancel()
	}
	p.tasks.Wait()
	p.server.transport.CloseIdleConnections()
}

func duration(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second)
}
