package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// A Running is one flow that [LockStep] drives. All its methods are called on one goroutine.
type Running interface {
	// Step runs next, which passes one result to the flow, and then lets the flow go on until it waits again.
	// The first step passes nothing.
	Step(next func())
}

// LockStep is [Program.Run] for a [Replay] runner. It calls begin for each [Run], and answers every message with [Idle].
func LockStep(conn *Conn, begin func(*Call) Running) error {
	s := &stepper{calls: map[int64]*Call{}, owners: map[int64]*Call{}}
	for {
		m, err := conn.Receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.handle(m, begin); err != nil {
			return err
		}
		if err := conn.Send(append(s.outbox, Message{Type: Idle})...); err != nil {
			return err
		}
		s.outbox = nil
	}
}

// A stepper holds what the calls of one connection share.
type stepper struct {
	calls    map[int64]*Call // by the ID of the Run
	owners   map[int64]*Call // by the ID of an open request
	requests int64
	outbox   []Message
}

func (s *stepper) handle(m Message, begin func(*Call) Running) error {
	switch m.Type {
	case Run:
		if len(m.Args) == 0 {
			return errors.New("hmz sent a run without a ctx")
		}
		c := &Call{Path: m.Path, Name: m.Name, Context: m.Args[0], id: m.ID, stepper: s, open: map[int64]func(json.RawMessage, *Error){}}
		s.calls[m.ID] = c
		c.flow = begin(c)
		c.flow.Step(func() {})
	case Result:
		if c := s.owners[m.ID]; c != nil {
			delete(s.owners, m.ID)
			c.deliver(m)
		}
	case Stop:
		if c := s.calls[m.ID]; c != nil {
			c.Return(nil, m.Error)
		}
	default:
		return fmt.Errorf("hmz sent a message of type %q, which this runner does not take", m.Type)
	}
	return nil
}

// A Call is one run of a flow under [LockStep].
//
// After a fatal error, the flow gets no further step. The call returns that error once its open requests have ended, so that
// a graceful budget can let them finish. After a [Stop] it returns at once.
type Call struct {
	Path, Name string
	// Context is the flow's ctx: a [Tagged] object.
	Context json.RawMessage

	stepper  *stepper
	id       int64
	flow     Running
	open     map[int64]func(json.RawMessage, *Error)
	ending   *Error
	returned bool
}

// A Method names what a request calls. Without an Object, that is a global function.
type Method struct {
	Object int64
	Name   string
	Args   []any
	Kwargs map[string]any
	Where  string
	Key    string // see [Message]
	Work   int64  // likewise
}

// Request calls a method of hmz's, and returns the request's ID. If then is not nil, it gets the result, in a later step.
func (c *Call) Request(method Method, then func(json.RawMessage, *Error)) int64 {
	s := c.stepper
	s.requests++
	m := Message{Type: Request, ID: s.requests, In: c.id, Object: method.Object, Name: method.Name, Key: method.Key, Where: method.Where, Work: method.Work}
	for _, arg := range method.Args {
		m.Args = append(m.Args, Encode(arg))
	}
	m.Kwargs = map[string]json.RawMessage{}
	for name, arg := range method.Kwargs {
		m.Kwargs[name] = Encode(arg)
	}
	c.open[m.ID] = then
	s.owners[m.ID] = c
	s.outbox = append(s.outbox, m)
	return m.ID
}

// Open says how many requests have no result yet.
func (c *Call) Open() int { return len(c.open) }

// Cancel interrupts a request, and drops its result. It counts as open until that has come.
func (c *Call) Cancel(id int64) {
	if c.open[id] != nil {
		c.open[id] = nil
		c.stepper.outbox = append(c.stepper.outbox, Message{Type: Cancel, ID: id})
	}
}

// CancelAll cancels every request whose result the flow waits for.
func (c *Call) CancelAll() {
	for _, id := range slices.Sorted(maps.Keys(c.open)) {
		c.Cancel(id)
	}
}

// Return ends the call with a value or an error.
func (c *Call) Return(value json.RawMessage, fault *Error) {
	c.returned = true
	delete(c.stepper.calls, c.id)
	c.stepper.outbox = append(c.stepper.outbox, Message{Type: Return, ID: c.id, Value: value, Error: fault})
}

func (c *Call) deliver(m Message) {
	then := c.open[m.ID]
	delete(c.open, m.ID)
	switch {
	case c.returned:
	case c.ending != nil:
		c.end(c.ending)
	case then == nil: // a cancelled request's error may be fatal to that request alone
		c.flow.Step(func() {})
	case m.Error != nil && m.Error.Fatal:
		c.end(m.Error)
	default:
		c.flow.Step(func() { then(m.Value, m.Error) })
	}
}

func (c *Call) end(why *Error) {
	c.ending = why
	if len(c.open) == 0 {
		c.Return(nil, c.ending)
	}
}
