package run

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// A tally sums up a run's turns. It is safe for concurrent use.
type tally struct {
	mu          sync.Mutex
	usage       event.Usage
	running     map[int64]event.Usage // of the turns that are not over, by their booking
	unpriced    bool                  // some answer's cost is unknown, even if it came with no usage
	answered    bool
	lastFailure error
}

// errLate marks usage that came after its turn, and so is neither an answer nor a failure.
var errLate error = failure.New(failure.Stopped, "the turn is over")

func (t *tally) follow(booking int64, usage event.Usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[int64]event.Usage{}
	}
	t.running[booking] = usage
}

func (t *tally) add(booking int64, reply agent.Reply, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, booking)
	t.usage.Add(reply.Usage)
	switch failure.KindOf(err) {
	case "":
		t.unpriced = t.unpriced || reply.Usage.Cost == nil
		if strings.TrimSpace(reply.Text) == "" {
			t.lastFailure = errors.New("the answer was empty")
		} else {
			t.answered = true
		}
	case failure.Budget, failure.Stopped:
		if agent.EndedWaiting(err) {
			t.lastFailure = errors.New("no account's limit lifted in time")
		}
	default:
		t.lastFailure = err
	}
}

func (t *tally) read() (usage event.Usage, unpriced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.usage, t.unpriced
}

// readAll adds the running turns to what read returns.
func (t *tally) readAll() (usage event.Usage, unpriced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	usage = t.usage
	for _, running := range t.running {
		usage.Add(running)
	}
	return usage, t.unpriced
}

func (t *tally) spent() *event.Usage {
	usage, unpriced := t.read()
	if unpriced {
		usage.Cost = nil
	}
	return &usage
}

// fruitless returns an error if the turns did nothing but fail.
func (t *tally) fruitless() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.answered || t.lastFailure == nil {
		return nil
	}
	return fmt.Errorf("every turn failed until the budget was spent: %w", t.lastFailure)
}
