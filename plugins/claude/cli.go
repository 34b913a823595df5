package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/uuid"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// retireGrace is how long an idle claude gets to finish its log and exit.
const retireGrace = 20 * time.Second

// A cli is one claude process. One goroutine reads its output, between turns
// too, and acts on each line in place.
type cli struct {
	life    context.Context
	host    plugin.Host
	process plugin.Process
	schema  json.RawMessage
	spoke   chan struct{} // closed at the first line, or at the end of the output
	exited  chan struct{}

	asksPermission bool // the flow answers claude's permission prompts

	mu        sync.Mutex // guards the rest
	ended     bool
	id        string // the conversation's
	model     string
	limit     rateLimit // the latest report, since claude sends one only when it changes
	turn      *turn     // nil between turns
	ledger    ledger
	servers   serverWatch
	subagents map[string]*subagent          // by agent id
	questions map[string]context.CancelFunc // those that wait for a person or the flow, by request id
}

// watch starts to read the output of process. It is given the first turn at once, because claude may fail before it has read
// the prompt.
func watch(life context.Context, host plugin.Host, process plugin.Process, spec plugin.Spec, schema json.RawMessage, first *turn) *cli {
	c := &cli{
		life: life, host: host, process: process, schema: schema, turn: first,
		asksPermission: spec.Hooked(plugin.PermissionRequest),
		spoke:          make(chan struct{}),
		exited:         make(chan struct{}),
		subagents:      map[string]*subagent{},
		questions:      map[string]context.CancelFunc{},
	}
	go func() {
		defer close(c.exited)
		err := c.read()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ended = true
		c.fail(err)
	}()
	return c
}

// awaitFirstLine ends a claude that hangs as it starts. claude has no handshake, but it prints a line as soon as it has the
// prompt, before the model has answered.
func (c *cli) awaitFirstLine(spec plugin.Spec) {
	err := spec.SetUp(c.life, "its first prompt", func(ctx context.Context) error {
		select {
		case <-c.spoke:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.abandon(err)
	}
}

// abandon ends the process and fails its turn. It runs with c.mu held.
func (c *cli) abandon(err error) {
	c.ended = true
	c.process.Stop()
	c.fail(err)
}

// read returns, once the process is gone, what to tell a turn that it cut short.
func (c *cli) read() error {
	spoke := sync.OnceFunc(func() { close(c.spoke) })
	defer spoke()
	var l line
	for data, err := range plugin.Lines(c.process) {
		spoke()
		if err != nil {
			c.process.Stop()
			c.process.Wait()
			return fmt.Errorf("reading claude's output: %w", err)
		}
		// Line types share field names but not their shapes. A field of another
		// shape is left empty, and the rest is still decoded.
		if err := jsonv2.Unmarshal(data, &l, lenient); err == nil || isOtherShape(err) {
			c.watchServers(&l, data)
			c.handle(&l)
		}
		l = line{} // so that a long text is not held while the next line is read
	}
	return c.process.Wait().Failure(manifest.Program)
}

var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsonv1.ReportErrorsWithLegacySemantics(true))

func isOtherShape(err error) bool {
	_, ok := errors.AsType[*jsonv1.UnmarshalTypeError](err)
	return ok
}

func (c *cli) handle(l *line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch l.Type {
	case "assistant":
		c.onAssistant(l)
	case "stream_event":
		c.onStream(l)
	case "system":
		c.onSystem(l)
	case "rate_limit_event":
		c.limit = l.RateLimit
		c.host.Quota(c.limit.quota())
	case "command_lifecycle":
		c.onLifecycle(l.CommandID, l.State)
	case "result":
		c.onResult(l)
	case "control_request":
		c.onRequest(l.RequestID, l.Request)
	case "control_cancel_request":
		c.withdraw(l.RequestID)
	case "control_response":
		c.onResponse(l.Response)
	}
}

// send writes one line. If it cannot, it ends the process, and the turn fails
// with the exit status and claude's last words, which say more than the error.
func (c *cli) send(message any) {
	if plugin.WriteJSON(c.process, message) != nil {
		c.process.Stop()
	}
}

// retire ends the process, and returns the conversation's id if it gave one.
func (c *cli) retire(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, retireGrace)
	defer cancel()
	_ = c.process.CloseInput() // it may have exited already
	select {
	case <-c.exited:
	case <-ctx.Done():
		c.process.Stop()
		<-c.exited
	}
	return c.id
}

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

// The methods from here to the end of the file run with c.mu held.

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
