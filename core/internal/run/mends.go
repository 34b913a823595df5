package run

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"hmz.local/core/internal/flow"
)

// mends follows the params that a resume has changed. Only the flow's goroutine uses it.
type mends struct {
	old    flow.Recall
	unread []string // the params whose new values the flow has not read yet
}

func (m *mends) recall(use flow.Use) json.RawMessage {
	value := m.old(use)
	if value == nil {
		m.unread = slices.DeleteFunc(m.unread, func(name string) bool { return name == use.Param })
	}
	return value
}

// warn tells of each new value that has made no difference, once the flow has ended.
func (m *mends) warn(note func(string)) {
	for _, name := range m.unread {
		note(fmt.Sprintf("the flow has not read param %s again, so its new value has had no effect yet", name))
	}
}

// mendedParams returns the earlier value of each param that typed changes. It
// leaves out a value that the journal has only masked.
func (e *earlier) mendedParams(f *flow.Flow, typed map[string]string) map[string]json.RawMessage {
	mended := f.Mended(e.Params, typed)
	maps.DeleteFunc(mended, func(name string, _ json.RawMessage) bool {
		return slices.Contains(e.Withheld, name)
	})
	return mended
}
