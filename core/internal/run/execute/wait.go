package execute

import (
	"context"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/run/control"
)

// awaitStart waits until the plan's start, or until ctx ends. The wait costs no budget.
func awaitStart(ctx context.Context, parts control.Parts, meter *budget.Meter) {}
