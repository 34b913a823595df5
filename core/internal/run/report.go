package run

import (
	"hmz.local/core/internal/self/crash"
	"hmz.local/sdk/plugin/failure"
)

// report offers the run's end to package crash, which decides whether it is sent.
func (r *Run) report(kind failure.Kind) {
	var adapters []crash.Adapter
	for _, a := range r.agents {
		adapters = append(adapters, crash.Adapter{Name: a.Adapter.Manifest.Name, Version: a.Adapter.Manifest.Version})
	}
	crash.RunEnded(kind, adapters)
}
