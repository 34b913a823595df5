package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"hmz.local/sdk/plugin/runner"
)

var (
	//go:embed library.js
	librarySource string
	//go:embed globals.js
	globalsSource string
)

// ownFile stands for the runner's own JavaScript in a stack.
const ownFile = "<hmz>"

// An engine is a JavaScript runtime with no clock, no chance and no way to make code from text.
// Its methods panic as the runtime's own do, so they are called inside [engine.try].
type engine struct {
	*goja.Runtime
	parse, stringify goja.Callable
	errorType        goja.Value
}

func newEngine() *engine {
	e := &engine{Runtime: goja.New()}
	e.SetMaxCallStackSize(10_000)
	e.SetParserOptions(parser.WithDisableSourceMaps)
	e.SetTimeSource(func() time.Time {
		panic(e.newError("a workflow has no clock, since a resume must go the same way; pass the time in args"))
	})
	e.SetRandSource(func() float64 {
		panic(e.newError("a workflow has no Math.random(), since a resume must go the same way; vary by index, or pass a seed in args"))
	})
	codec := e.Get("JSON").ToObject(e.Runtime)
	e.parse, _ = goja.AssertFunction(codec.Get("parse"))
	e.stringify, _ = goja.AssertFunction(codec.Get("stringify"))
	e.errorType = e.Get("Error")
	return e
}

// install runs one of the runner's own files, which is a function of what Go gives it.
func (e *engine) install(source string, natives map[string]any) goja.Value {
	return e.invoke(must(e.RunProgram(goja.MustCompile(ownFile, source, true))), e.ToValue(natives))
}

func (e *engine) invoke(function goja.Value, args ...goja.Value) goja.Value {
	callable, ok := goja.AssertFunction(function)
	if !ok {
		panic(e.NewTypeError("%s is not a function", function))
	}
	return must(callable(goja.Undefined(), args...))
}

// must passes on what the script has thrown.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (e *engine) newError(format string, args ...any) *goja.Object {
	return must(e.New(e.errorType, e.ToValue(fmt.Sprintf(format, args...))))
}

func (e *engine) fromJSON(text string) goja.Value {
	return must(e.parse(goja.Undefined(), e.ToValue(text)))
}

// toJSON returns nil for a value that JSON leaves out, such as undefined.
func (e *engine) toJSON(value goja.Value) json.RawMessage {
	text := must(e.stringify(goja.Undefined(), value))
	if goja.IsUndefined(text) {
		return nil
	}
	return json.RawMessage(text.String())
}

// try runs step, and returns the error that ends the script, if there is one.
func (e *engine) try(step func()) (fault *runner.Error) {
	defer func() {
		cause := recover()
		err, _ := cause.(error)
		if interrupted, ok := errors.AsType[*goja.InterruptedError](err); ok {
			fault = located("limit", fmt.Sprint(interrupted.Value()), positions(interrupted.Stack()))
		} else if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
			fault = located("limit", "functions call each other too deeply; is a recursion missing its end?", positions(overflow.Stack()))
		} else if cause != nil {
			fault = scriptError(fmt.Sprint("the engine failed: ", cause))
		}
	}()
	if thrown := e.Try(step); thrown != nil {
		return e.faultOf(thrown.Value())
	}
	return nil
}

// stackLine matches a line of an error's stack, and captures its file and line.
var stackLine = regexp.MustCompile(`(?m)^\tat (?:[^/(\n]* \()?(.+:\d+):\d+\(\d+\)\)?$`)

// faultOf describes a value that the script has thrown.
func (e *engine) faultOf(thrown goja.Value) *runner.Error {
	message := "the script threw a value that cannot be shown"
	kind := "failed"
	var stack []string
	_ = e.Try(func() { // if showing the value throws too, the message above stands
		object, ok := thrown.(*goja.Object)
		if ok && object.ClassName() != "Error" {
			message = "the script threw " + shorten(string(e.toJSON(object)), 2000)
			return
		}
		message = thrown.String()
		if !ok {
			return
		}
		if option(object, "name") != "Error" { // such as a TypeError
			kind = "script"
		}
		for _, match := range stackLine.FindAllStringSubmatch(option(object, "stack"), -1) {
			if !strings.HasPrefix(match[1], ownFile) {
				stack = append(stack, match[1])
			}
		}
	})
	if name, ok := strings.CutSuffix(strings.TrimPrefix(message, "ReferenceError: "), " is not defined"); ok && outsideNames[name] {
		message += "; a workflow has no files, shell or network of its own, so ask an agent"
	}
	return located(kind, message, stack)
}

// outsideNames are what a script for Node.js would reach the world with.
var outsideNames = map[string]bool{"require": true, "process": true, "fetch": true}

// located returns an error that begins with the innermost position of its stack.
func located(kind, message string, stack []string) *runner.Error {
	if len(stack) == 0 {
		return &runner.Error{Kind: kind, Message: message}
	}
	fault := &runner.Error{Kind: kind, Message: stack[0] + ": " + message}
	if len(stack) > 1 {
		fault.Trace = "Stack (most recent call first):\n  " + strings.Join(stack[:min(len(stack), 20)], "\n  ")
	}
	return fault
}

// positions returns the file and line of each frame that is a script's, innermost first.
func positions(stack []goja.StackFrame) (found []string) {
	for _, frame := range stack {
		if at := frame.Position(); at.Line > 0 && at.Filename != ownFile {
			found = append(found, fmt.Sprintf("%s:%d", at.Filename, at.Line))
		}
	}
	return found
}

// where returns the place in a script that is running.
func (e *engine) where() string {
	if found := positions(e.CaptureCallStack(4, nil)); len(found) > 0 {
		return found[0]
	}
	return ""
}

func isAbsent(value goja.Value) bool {
	return value == nil || goja.IsUndefined(value) || goja.IsNull(value)
}

// option returns a property as a string, or "" if it is absent or false.
func option(object *goja.Object, name string) string {
	if value := object.Get(name); value != nil && value.ToBoolean() {
		return value.String()
	}
	return ""
}
