package main

import (
	"slices"

	"github.com/google/uuid"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A turn is a prompt and the steers that follow it. claude folds a steer into
// the work in hand if it can, and otherwise answers it with a result of its
// own. So a turn ends at a result that leaves nothing queued.
type turn struct {
	promptID  string
	sent      []string          // the ids of the prompt and the steers
	queued    map[string]string // those that claude has not taken up, with a steer's text
	working   bool              // claude has taken one up, and owes a result
	stopping  bool              // claude was told to stop
	aside     bool              // the adapter began the turn for itself, so the host is not told of it
	command   string            // the slash command that answered in place of the model, if any
	asText    string            // the prompt to send again if claude takes it for a command
	answered  bool              // the prompt has had its result, so any further one is a steer's
	unasked   error             // set if the model never got the prompt
	errorCode string            // from the message that precedes a failed result

	// The last result. Others may read it once done is closed.
	answer plugin.Answer
	err    error
	done   chan struct{}
}

func newTurn(promptID string) *turn {
	return &turn{
		promptID: promptID,
		sent:     []string{promptID},
		queued:   map[string]string{promptID: ""},
		err:      failure.New(failure.Failed, "claude dropped the prompt without an answer"),
		done:     make(chan struct{}),
	}
}

// owns reports whether a result answers this turn. claude also starts turns by
// itself, as when a scheduled task falls due.
func (t *turn) owns(result *line) bool {
	if len(result.Answers) == 0 {
		return result.Origin.Kind == ""
	}
	return slices.ContainsFunc(result.Answers, func(id string) bool { return slices.Contains(t.sent, id) })
}

// adopt makes t the running turn, unless the process has ended.
func (c *cli) adopt(t *turn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		c.turn = t
	}
	return !c.ended
}

// expectSteer holds the running turn open for a steer, if there is such a turn.
func (c *cli) expectSteer(id, text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == nil || c.turn.stopping {
		return false
	}
	c.turn.sent = append(c.turn.sent, id)
	c.turn.queued[id] = text
	return true
}

// expectInterrupt closes the running turn to steers, if there is such a turn.
func (c *cli) expectInterrupt() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn != nil {
		c.turn.stopping = true
	}
	return c.turn != nil
}

// The methods below run with c.mu held.

func (c *cli) onLifecycle(id, state string) {
	if c.turn == nil {
		return
	}
	switch state {
	case "started":
		c.takeUp(id)
	case "cancelled", "discarded":
		delete(c.turn.queued, id)
		c.finishIfIdle()
	}
}

func (c *cli) takeUp(id string) {
	text, ok := c.turn.queued[id]
	if !ok {
		return
	}
	delete(c.turn.queued, id)
	c.turn.working = true
	if id != c.turn.promptID {
		c.emit(plugin.Took, text, "")
	}
}

func (c *cli) onResult(result *line) {
	// A result that belongs to no prompt was still paid for, so it counts in this turn or the next.
	c.ledger.settle(result.usage(c.model))
	c.spend()
	t := c.turn
	if t == nil || !t.owns(result) {
		return
	}
	for _, id := range append(result.Answers, t.promptID) {
		c.takeUp(id)
	}
	if result.unasked() && !t.aside {
		c.onUnasked(result)
	} else {
		t.answer, t.err = outcome(result, signs{code: t.errorCode, limit: c.limit})
		t.answered = true
		if result.LocalCommand != "" {
			c.emit(plugin.Text, t.answer.Text, "")
		}
	}
	t.working = false
	t.errorCode = ""
	t.command = result.LocalCommand
	c.finishIfIdle()
}

// onUnasked takes a result that claude gave without the model.
func (c *cli) onUnasked(result *line) {
	t := c.turn
	byHook := result.Ending.Kind != ""
	switch {
	case t.answered: // the answer to the prompt stands
		c.emit(plugin.Notice, "the model did not get the steered words: "+result.ownWords(), "")
	case t.asText != "" && !byHook && !t.stopping:
		t.promptID = uuid.NewString()
		t.sent = append(t.sent, t.promptID)
		t.queued[t.promptID] = ""
		c.send(userLine(t.promptID, t.asText))
		t.asText = ""
	default:
		t.answer = plugin.Answer{Text: result.ownWords()}
		t.unasked = failure.Unasked(manifest.Name, t.answer.Text)
		t.answered = true
	}
}

func (c *cli) finishIfIdle() {
	if !c.turn.working && len(c.turn.queued) == 0 {
		c.finish()
	}
}

// fail ends the running turn, if there is one.
func (c *cli) fail(err error) {
	if c.turn != nil {
		c.turn.answer, c.turn.err = plugin.Answer{}, err
		c.finish()
	}
}

func (c *cli) finish() {
	for id := range c.subagents {
		c.endSubagent(id)
	}
	for id := range c.questions {
		c.withdraw(id)
	}
	c.ledger = ledger{}
	close(c.turn.done)
	c.turn = nil
}
