// Package jsonrpc speaks JSON-RPC 2.0 with a CLI, one message a line, over its
// standard input and output.
package jsonrpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"hmz.local/sdk/plugin"
)

// The error codes that a [Peer] sends.
const (
	methodNotFound = -32601
	internalError  = -32603
)

// An Error is the answer to a request that failed.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Unknown is the answer to a request that an adapter does not serve.
func Unknown(method string) error {
	return &Error{Code: methodNotFound, Message: "hmz does not support " + method}
}

// Handlers take what the CLI sends unasked.
type Handlers struct {
	// Notification gets each one in order, and before any later reply is
	// delivered. Nothing is read meanwhile, so it must not wait for a Call.
	Notification func(method string, params json.RawMessage)
	// Request runs in a goroutine for each, and may wait. Its context ends with
	// the process. If it is nil, every request is [Unknown].
	Request func(ctx context.Context, method string, params json.RawMessage) (result any, err error)
}

// A Peer is our end of the connection. It is safe for concurrent use.
type Peer struct {
	process  plugin.Process
	handlers Handlers
	lastID   atomic.Int64
	waiting  sync.Map // a call's id, as JSON → chan message

	err  error // set before done is closed
	done chan struct{}
}

type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *Error
}

type outgoing struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  any             `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// Connect reads the process's output until it ends. Lines that are not
// messages are skipped. program names the CLI in errors.
func Connect(program string, process plugin.Process, handlers Handlers) *Peer {
	p := &Peer{process: process, handlers: handlers, done: make(chan struct{})}
	go func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		p.err = p.read(ctx, program)
		close(p.done)
	}()
	return p
}

// Done is closed once the process has ended and its output has been handled.
func (p *Peer) Done() <-chan struct{} { return p.done }

// Err waits for [Peer.Done], and returns the failure of whatever was cut short.
func (p *Peer) Err() error {
	<-p.done
	return p.err
}

// Call sends a request and decodes the reply into result, unless that is nil.
// The error is the CLI's [Error], the context's, or [Peer.Err].
func (p *Peer) Call(ctx context.Context, method string, params, result any) error {
	id, replied := strconv.FormatInt(p.lastID.Add(1), 10), make(chan message, 1)
	p.waiting.Store(id, replied)
	defer p.waiting.Delete(id)
	go p.send(outgoing{ID: json.RawMessage(id), Method: method, Params: params}) // the CLI may not be reading

	var reply message
	select {
	case reply = <-replied:
	case <-ctx.Done():
		return ctx.Err()
	case <-p.done:
		if len(replied) == 0 {
			return p.err
		}
		reply = <-replied
	}
	if reply.Error != nil {
		return reply.Error
	}
	if result != nil {
		if err := json.Unmarshal(reply.Result, result); err != nil {
			return fmt.Errorf("the reply to %s cannot be read: %w", method, err)
		}
	}
	return nil
}

// Notify sends a notification.
func (p *Peer) Notify(method string, params any) { p.send(outgoing{Method: method, Params: params}) }

// send ends a process that it cannot write to. The exit status and last words
// then say more than the write's error.
func (p *Peer) send(m outgoing) {
	m.Version = "2.0"
	if plugin.WriteJSON(p.process, m) != nil {
		p.process.Stop()
	}
}

func (p *Peer) read(ctx context.Context, program string) error {
	for line, err := range plugin.Lines(p.process) {
		if err != nil {
			p.process.Stop()
			p.process.Wait()
			return fmt.Errorf("reading %s's output: %w", program, err)
		}
		var m message
		if !plugin.DecodeJSON(line, &m) {
			continue
		}
		// The two sides number their requests apart, so the method decides.
		switch {
		case m.Method == "":
			if replied, ok := p.waiting.LoadAndDelete(string(m.ID)); ok {
				replied.(chan message) <- m
			}
		case m.ID != nil:
			go p.serve(ctx, m)
		case p.handlers.Notification != nil:
			p.handlers.Notification(m.Method, m.Params)
		}
	}
	return p.process.Wait().Failure(program)
}

func (p *Peer) serve(ctx context.Context, request message) {
	reply, err := outgoing{ID: request.ID}, Unknown(request.Method)
	if p.handlers.Request != nil {
		reply.Result, err = p.handlers.Request(ctx, request.Method, request.Params)
	}
	switch {
	case err != nil:
		reply.Result = nil
		if !errors.As(err, &reply.Error) {
			reply.Error = &Error{Code: internalError, Message: err.Error()}
		}
	case reply.Result == nil:
		reply.Result = json.RawMessage("null")
	}
	p.send(reply)
}
