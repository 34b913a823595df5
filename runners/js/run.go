package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/dop251/goja"

	"hmz.local/sdk/plugin/runner"
)

// A flowContext is the part of a flow's ctx that scripts need.
type flowContext struct {
	Task      string
	Agents    map[string]*runner.Tagged
	Workspace runner.Tagged
	Params    struct{ Concurrency int }
	Budget    struct {
		OutputTokens *int64 `json:"output_tokens"`
	}
}

// A run is one call of a workflow, on an engine of its own.
type run struct {
	call    *runner.Call
	guard   *guard
	engine  *engine
	display *display
	agents  *agents // nil until the script has started
	result  *goja.Promise

	ended bool
	value json.RawMessage
	fault *runner.Error
}

func newRun(call *runner.Call, guard *guard) *run {
	return &run{call: call, guard: guard, engine: newEngine(), display: &display{call: call}}
}

// Step implements [runner.Running].
func (r *run) Step(next func()) {
	if !r.ended {
		r.guard.during(r.engine.Runtime, r.call.Path, func() { r.advance(next) })
	}
	r.display.flush()
	if !r.ended && r.call.Open() == 0 {
		r.end(nil, scriptError(r.call.Path+": the script waits for a promise that nothing can settle"))
		r.display.flush()
	}
	if r.ended && r.call.Open() == 0 { // a return would cut off the lines that are still to be printed
		r.call.Return(r.value, r.fault)
	}
}

// advance runs next, and all that the script can do after it.
func (r *run) advance(next func()) {
	fault := r.engine.try(func() {
		if r.agents == nil {
			r.start()
		}
		next()
		switch {
		case r.ended:
		case r.result.State() == goja.PromiseStateFulfilled:
			value := r.engine.toJSON(r.result.Result())
			r.end(untagged(value), nil)
		case r.result.State() == goja.PromiseStateRejected:
			r.end(nil, r.engine.faultOf(r.result.Result()))
		}
	})
	if fault != nil {
		r.end(nil, fault)
	}
}

// end interrupts the agents and timers that the script has not waited for.
func (r *run) end(value json.RawMessage, fault *runner.Error) {
	r.ended = true
	r.call.CancelAll()
	if r.agents != nil {
		r.agents.worktrees.report()
		if fault == nil {
			fault = r.agents.abandon()
		}
		fault = r.agents.verdict(value, fault)
	}
	r.fault = fault
	if fault == nil {
		r.value = value
	}
}

// start gives the engine its globals, and runs the script until it first waits.
func (r *run) start() {
	var tagged struct{ Fields flowContext }
	if err := json.Unmarshal(r.call.Context, &tagged); err != nil {
		r.end(nil, scriptError("the runner cannot read its ctx: "+err.Error()))
		return
	}
	s, err := loadScript(r.call.Path)
	if err != nil {
		r.end(nil, scriptError(err.Error()))
		return
	}
	e := r.engine
	context := tagged.Fields
	r.agents = newAgents(e, r.call, context, r.display)
	timers := &timers{engine: e, call: r.call}
	total := math.Inf(1)
	if limit := context.Budget.OutputTokens; limit != nil {
		total = float64(*limit)
	}
	e.install(librarySource, map[string]any{"collate": collators{}.compare})
	launch := e.install(globalsSource, map[string]any{
		"agent":        r.agents.agent,
		"phase":        r.agents.board.enter,
		"log":          r.display.line,
		"dropped":      r.dropped,
		"load":         r.load,
		"setTimeout":   timers.set,
		"clearTimeout": timers.clear,
		"total":        total,
		"spent":        func() int64 { return r.agents.spent },
	})
	r.result = e.invoke(launch, must(e.RunProgram(s.program)), r.args(context.Task)).Export().(*goja.Promise)
}

// args is undefined if there is no task, the task's value if it is JSON, and else its text.
func (r *run) args(task string) goja.Value {
	switch {
	case task == "":
		return goja.Undefined()
	case json.Valid([]byte(task)):
		return r.engine.fromJSON(task)
	}
	return r.engine.ToValue(task)
}

// dropped is told of each error that parallel() or pipeline() turns into null.
func (r *run) dropped(place string, thrown goja.Value) {
	r.agents.noteDropped(thrown)
	r.display.line(place + " is null: " + r.engine.faultOf(thrown).Message)
}

// load compiles the script that workflow() names, by its path or else by its name.
func (r *run) load(name, path string) goja.Value {
	if path == "" {
		path = r.find(name)
	}
	s, err := loadScript(path)
	if err != nil {
		panic(r.engine.newError("workflow(): %v", err))
	}
	return must(r.engine.RunProgram(s.program))
}

// find returns the path of the nearest script whose file or whose meta has that name.
func (r *run) find(name string) string {
	folders := searchFolders(workflowFolder, filepath.Dir(r.call.Path))
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // most of these folders do not exist
		var declared string
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			if entry.Name() == bareName(name)+".js" {
				return path
			}
			if declared != "" || filepath.Ext(path) != ".js" {
				continue
			}
			if s, err := loadScript(path); err == nil && s.meta.name == bareName(name) {
				declared = path
			}
		}
		if declared != "" {
			return declared
		}
	}
	panic(r.engine.newError("workflow(): there is no workflow %q beside this one, in %s or in ~/%[2]s", name, workflowFolder))
}

// searchFolders returns the script's own folder, and then the workspace's and the user's folders of that name.
func searchFolders(name, own string) []string {
	folders := []string{own, name}
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, filepath.Join(home, name))
	}
	return folders
}

// bareName drops the plugin from "plugin:name".
func bareName(name string) string { return name[strings.LastIndex(name, ":")+1:] }
