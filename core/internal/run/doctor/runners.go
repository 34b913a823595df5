package doctor

import (
	"context"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/runner"
)

// runners checks each runner that is installed or pinned. A broken one that is not pinned is only a note, as most flows need none.
func runners(ctx context.Context, lock settings.Lock) (findings []Finding) {
	for _, l := range (runner.Finder{Lock: lock, Afresh: true}).List(ctx) {
		f := found("runners", l.Name, l.Path+" "+l.Version+", for "+l.Language, l.Usable())
		if _, pinned := lock.Runners[l.Name]; f.State == Fault && !pinned {
			f.State = Note
			f.Detail += "; update or remove it"
		}
		findings = append(findings, f)
	}
	return findings
}
