package main

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/dop251/goja"

	"hmz.local/sdk/plugin/runner"
)

// timers are setTimeout and clearTimeout. Each timer is a sleep of hmz's, so a resume knows when it ended.
type timers struct {
	engine  *engine
	call    *runner.Call
	count   int64
	waiting []*timer // oldest first
}

type timer struct {
	id, request int64
	seconds     float64
	callback    goja.Value
}

func (t *timers) set(callback goja.Value, milliseconds float64) int64 {
	if math.IsNaN(milliseconds) || milliseconds < 0 || milliseconds > math.MaxInt32 {
		milliseconds = 0
	}
	t.count++
	added := &timer{id: t.count, seconds: milliseconds / 1000, callback: callback}
	sleep := runner.Method{Name: "sleep", Args: []any{added.seconds}, Where: t.engine.where()}
	added.request = t.call.Request(sleep, func(_ json.RawMessage, fault *runner.Error) {
		if fault != nil {
			panic(t.engine.newError("setTimeout(): %s", fault.Message))
		}
		t.fire(added)
	})
	t.waiting = append(t.waiting, added)
	return added.id
}

// fire runs a timer that is due. Sleeps may end in any order, so it first runs the older timers that are no longer.
func (t *timers) fire(due *timer) {
	ready := slices.DeleteFunc(slices.Clone(t.waiting), func(other *timer) bool { return other.id > due.id || other.seconds > due.seconds })
	slices.SortStableFunc(ready, func(a, b *timer) int { return cmp.Compare(a.seconds, b.seconds) })
	for _, next := range ready {
		if slices.Contains(t.waiting, next) {
			t.clear(next.id)
			t.engine.invoke(next.callback)
		}
	}
}

func (t *timers) clear(id int64) {
	if i := slices.IndexFunc(t.waiting, func(other *timer) bool { return other.id == id }); i >= 0 {
		t.call.Cancel(t.waiting[i].request)
		t.waiting = slices.Delete(t.waiting, i, i+1)
	}
}
