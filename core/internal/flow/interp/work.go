package interp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/record/board"
	"hmz.local/sdk/plugin/failure"
)

// A task is a stretch of a flow that can have phases of its own: the run, a named item, a call of a flow, or a branch that has no name.
// None of what this file does is a step. A replay makes the same calls again, and so builds the same board.
type task struct {
	board    *board.Tracker
	base     *board.Entry // what its phases go under; nil for the run
	item     *board.Entry // the innermost named item; nil if there is none
	named    bool         // base is its own item, which ends with it
	begun    bool
	phase    *board.Entry       // the one that it is in, or nil
	children map[string]*handle // the items of item, by the names that the flow has given
}

func newTask(tracker *board.Tracker) *task {
	return &task{board: cmp.Or(tracker, board.NewTracker(board.Config{})), children: map[string]*handle{}}
}

// at returns the entry that the task's steps count for.
func (t *task) at() *board.Entry { return cmp.Or(t.phase, t.base) }

// part returns a task that is part of t's item.
func (t *task) part() *task {
	return &task{board: t.board, base: t.at(), item: t.item, children: t.children}
}

// add puts a queued item under the task's current phase. key is what winner() and status() find it by.
func (t *task) add(title, key string) *handle {
	item := &handle{board: t.board, entry: t.board.Add(t.at(), title), children: map[string]*handle{}}
	t.children[key] = item
	return item
}

// addNamed is add for a name of any type. Given a handle, it adds nothing.
func (t *task) addNamed(name starlark.Value) *handle {
	if item, isHandle := name.(*handle); isHandle {
		return item
	}
	title := cmp.Or(titleOf(name), "item")
	return t.add(title, title)
}

func (t *task) begin() {
	t.begun = true
	if t.named {
		t.board.Begin(t.base)
	}
}

// enter ends the task's phase, and begins the one with that title.
func (t *task) enter(title string) {
	next := t.board.Phase(t.base, title)
	if next != t.phase {
		t.leavePhase(board.Done, "")
		t.board.Begin(next)
		t.phase = next
	}
}

func (t *task) leavePhase(state board.State, why string) {
	if t.phase != nil {
		t.board.End(t.phase, state, why)
		t.phase = nil
	}
}

// end takes how the task has ended: well if fault is nil.
func (t *task) end(fault *Error) {
	state, why := board.Done, ""
	switch {
	case fault == nil:
	case fault.needless || fault.fatal && (fault.Failure.Kind == failure.Stopped || fault.Failure.Kind == failure.Budget):
		state = board.Stopped
	default:
		state = board.Failed
		why = fault.Failure.Message
	}
	t.leavePhase(state, why)
	if t.named {
		t.board.End(t.base, state, why)
	}
}

// A handle is an item as a Starlark value. The flow can work in it any number of times, from any branch.
type handle struct {
	board    *board.Tracker
	entry    *board.Entry
	children map[string]*handle
}

// visit returns a task for one stretch of work in the item.
func (h *handle) visit() *task {
	return &task{board: h.board, base: h.entry, item: h.entry, named: true, children: h.children}
}

// String leaves out the name, which depends on the secrets that are known, and so could change a prompt in a replay.
func (h *handle) String() string        { return "<item>" }
func (h *handle) Type() string          { return "item" }
func (h *handle) Freeze()               {}
func (h *handle) Truth() starlark.Bool  { return true }
func (h *handle) Hash() (uint32, error) { return starlark.String(h.entry.ItemName()).Hash() }

// within calls fn as part of another task, and then ends that.
func (b *branch) within(t *task, fn func() (starlark.Value, error)) (starlark.Value, error) {
	outer := b.task
	b.task = t
	t.begin()
	value, err := fn()
	b.task = outer
	switch {
	case err == nil:
		t.end(nil)
	case b.cancelled != nil:
		t.end(cancellation(nil))
	default:
		t.end(errorOf(err))
	}
	return value, err
}

// nameJobs gives each of each()'s jobs an item. naming is its argument name=.
func nameJobs(c invocation, jobs []job, naming starlark.Value) error {
	b := branchOf(c.thread)
	namer, hasNamer := naming.(starlark.Callable)
	switch {
	case b == nil || naming == starlark.False:
		return nil
	case !hasNamer && naming != nil && naming != starlark.True:
		return c.errorf("name: got %s, want a function that returns an item's name, or False", naming.Type())
	}
	names := make([]starlark.Value, len(jobs))
	for i, j := range jobs {
		names[i] = j.args[0]
		if hasNamer {
			var err error
			if names[i], err = starlark.Call(c.thread, namer, j.args, nil); err != nil {
				return err
			}
		}
	}
	seen := map[string]int{}
	for i, name := range names {
		if item, isHandle := name.(*handle); isHandle {
			jobs[i].task = item.visit()
			continue
		}
		title := cmp.Or(titleOf(name), "item "+strconv.Itoa(i+1))
		key := title
		seen[title]++
		if seen[title] > 1 {
			key = fmt.Sprintf("%s (%d)", title, seen[title])
		}
		jobs[i].task = b.task.add(title, key).visit()
	}
	return nil
}

// titleKeys are the fields that may name a dict or an object, best first.
var titleKeys = []string{"name", "title", "label", "id", "key", "path", "file", "number", "role"}

// titleOf returns the words that best name any value, or "". It calls nothing, and cannot fail.
func titleOf(v starlark.Value) string {
	switch v := v.(type) {
	case *starlark.Function:
		return strings.TrimPrefix(v.Name(), "lambda")
	case *starlark.Dict:
		for _, key := range titleKeys {
			if field, _, _ := v.Get(starlark.String(key)); scalarText(field) != "" {
				return scalarText(field)
			}
		}
		for _, field := range v.Entries() {
			if text := scalarText(field); text != "" {
				return text
			}
		}
	case *object:
		for _, key := range titleKeys {
			if text := scalarText(v.attrs[key]); text != "" {
				return text
			}
		}
	case starlark.Tuple:
		return joinScalars(v)
	case *starlark.List:
		return joinScalars(v)
	}
	return scalarText(v)
}

func joinScalars(values starlark.Indexable) string {
	const most = 8
	var words []string
	for i := range min(values.Len(), most) {
		if text := scalarText(values.Index(i)); text != "" {
			words = append(words, text)
		}
	}
	return strings.Join(words, ", ")
}

// scalarText returns a string, a number or a bool as text, and "" for anything else.
func scalarText(v starlark.Value) string {
	switch v := v.(type) {
	case starlark.String:
		return strings.TrimSpace(string(v))
	case starlark.Int, starlark.Float, starlark.Bool:
		return v.String()
	}
	return ""
}

// A titleArg unpacks a name, which may be any value that each() could name an item by.
type titleArg string

func (t *titleArg) Unpack(v starlark.Value) error {
	*t = titleArg(titleOf(v))
	if *t == "" {
		return fmt.Errorf("got %.40s, want some words or a number", v.String())
	}
	return nil
}

// A stateArg unpacks how an item ends.
type stateArg board.State

func (s *stateArg) Unpack(v starlark.Value) error {
	text, _ := starlark.AsString(v)
	if !slices.Contains([]board.State{board.Done, board.Failed, board.Stopped, board.Queued}, board.State(text)) {
		return fmt.Errorf(`got %.40s, want "done", "failed", "stopped" or "queued"`, v.String())
	}
	*s = stateArg(text)
	return nil
}

// runningBranch returns the branch of a built-in that only the flow's function may call.
func (c invocation) runningBranch() (*branch, error) {
	b := branchOf(c.thread)
	if b == nil {
		return nil, c.errorf("%w", errDeclaring)
	}
	return b, nil
}

// callee returns the function that is argument number at, counted from 0, for a built-in that passes the rest on.
func (c invocation) callee(at int, usage string) (func() (starlark.Value, error), error) {
	if len(c.args) <= at {
		return nil, c.errorf("missing the function to call; write %s", usage)
	}
	if _, ok := c.args[at].(starlark.Callable); !ok {
		return nil, c.errorf("got %s, want a function; write %s", c.args[at].Type(), usage)
	}
	return func() (starlark.Value, error) { return starlark.Call(c.thread, c.args[at], c.args[at+1:], c.kwargs) }, nil
}

// work(name, fn, *args, **kwargs) calls fn as a named item, in this branch.
func work(c invocation) (starlark.Value, error) {
	b, err := c.runningBranch()
	if err != nil {
		return nil, err
	}
	call, err := c.callee(1, `work("name", fn, x)`)
	if err != nil {
		return nil, err
	}
	return b.within(b.task.addNamed(c.args[0]).visit(), call)
}

// queued(name) puts an item on the board, and returns its handle.
func queued(c invocation) (starlark.Value, error) {
	var name starlark.Value
	if err := c.unpack("name", &name); err != nil {
		return nil, err
	}
	b, err := c.runningBranch()
	if err != nil {
		return nil, err
	}
	return b.task.addNamed(name), nil
}

// housekeeping(fn, *args, **kwargs) calls fn, and marks the commands that it runs.
func housekeeping(c invocation) (starlark.Value, error) {
	b, err := c.runningBranch()
	if err != nil {
		return nil, err
	}
	call, err := c.callee(0, "housekeeping(fn, x)")
	if err != nil {
		return nil, err
	}
	before := b.housekeeping
	b.housekeeping = true
	defer func() { b.housekeeping = before }()
	return call()
}

// phase(title) begins a stage of the current item, or of the run. None only ends the current stage.
func phase(c invocation) (starlark.Value, error) {
	var title titleArg
	if err := c.unpack("title??", &title); err != nil {
		return nil, err
	}
	if len(c.args)+len(c.kwargs) == 0 {
		return nil, c.errorf("missing the title; give None to end the current phase")
	}
	b, err := c.runningBranch()
	if err != nil {
		return nil, err
	}
	if title == "" {
		b.task.leavePhase(board.Done, "")
	} else {
		b.task.enter(string(title))
	}
	return starlark.None, nil
}

// status(text, state=, of=) says what the current item is doing, or how it ends. of= names one of its items instead.
func status(c invocation) (starlark.Value, error) {
	var (
		text  starlark.Value
		state stateArg
		of    starlark.Value
	)
	if err := c.unpackKeywords(1, "text", &text, "state??", &state, "of??", &of); err != nil {
		return nil, err
	}
	b, err := c.runningBranch()
	if err != nil {
		return nil, err
	}
	entry := cmp.Or(b.task.item, b.task.at())
	if of != nil {
		if entry, err = b.task.child(c, of); err != nil {
			return nil, err
		}
	}
	words := ""
	if again, isError := text.(*caught); isError {
		words = again.fault.Failure.Message
	} else if text != starlark.None {
		words = Str(text)
	}
	if entry != nil { // a flow that is meant to be called from an item may also be run by itself
		b.task.board.SetStatus(entry, words, board.State(state))
	}
	return starlark.None, nil
}

// winner(name) marks one of the current item's items as chosen.
func winner(c invocation) (starlark.Value, error) {
	var name starlark.Value
	if err := c.unpack("name", &name); err != nil {
		return nil, err
	}
	b, err := c.runningBranch()
	if err != nil {
		return nil, err
	}
	entry, err := b.task.child(c, name)
	if err != nil {
		return nil, err
	}
	b.task.board.SetWinner(entry)
	return starlark.None, nil
}

// child returns a handle's item, or the latest one that was given a name within the task's item.
func (t *task) child(c invocation, given starlark.Value) (*board.Entry, error) {
	if item, isHandle := given.(*handle); isHandle {
		return item.entry, nil
	}
	name := titleOf(given)
	if item := t.children[name]; item != nil {
		return item.entry, nil
	}
	const most = 20
	names := slices.Sorted(maps.Keys(t.children))
	hint := cmp.Or(suggest.Hint(name, names[:min(len(names), most)]), "name it with each() or work() first")
	return nil, c.errorf("no item here is named %.80q; %s", name, hint)
}
