package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"hmz.local/sdk/plugin"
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
		l = line{}
		// Line types share field names but not their shapes. A field of another
		// shape is left empty, and the rest is still decoded.
		if err := jsonv2.Unmarshal(data, &l, lenient); err == nil || isOtherShape(err) {
			c.watchServers(&l, data)
			c.handle(&l)
		}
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
