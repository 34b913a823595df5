package plan

import "context"

// planForge opens the forge, if the run needs it.
func planForge(ctx context.Context, p *Plan) error { return nil }
