package agent

import (
	"context"
	"fmt"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/excerpt"
)

// searchedStderr is how much of the end of a program's standard error is searched for its error.
const searchedStderr = 32 << 10

// lastWords returns the part of a program's standard error that tells why it ended.
func lastWords(stderr *machine.Excerpt) string {
	return excerpt.Pick(stderr.String(), excerpt.Budget{Lines: 60, Bytes: keptStderr})
}

// explain adds to a turn's failure what the CLI's fence withheld, if the failure names it.
func (s *Session) explain(ctx context.Context, err error) error {
	watch := s.watch.Load()
	if err == nil || watch == nil || ctx.Err() != nil {
		return err
	}
	report := watch.Explain(ctx, err.Error(), scope.AgentFlag+" "+s.agent.Role+":")
	if report == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, report)
}
