package setup

import (
	"errors"
	"fmt"

	"hmz.local/core/internal/run/plan"
)

// A Destination says where a run's work goes. The zero Destination leaves that to the project's defaults.
type Destination string

// The destinations.
const (
	InWorkspace   Destination = "workspace"
	OnBranch      Destination = "branch"
	InPullRequest Destination = "pull request"
)

// Destinations lists them in the order in which they are offered.
var Destinations = []string{string(InWorkspace), string(OnBranch), string(InPullRequest)}

// CheckDestination refuses a destination that is unknown, or that has no use for the name of a branch.
func (s Setup) CheckDestination() error {
	switch s.Destination {
	case OnBranch, InPullRequest:
	case "", InWorkspace:
		if s.Branch != "" {
			return errors.New("a branch is named, but the work is not to go to one; choose a branch, or leave the name out")
		}
	default:
		return fmt.Errorf("the work cannot go to %.80q; use one of %q", s.Destination, Destinations)
	}
	return nil
}

// direct has a request's work go to the setup's destination.
func (s Setup) direct(request *plan.Request) {
	request.NoBranch = s.Destination == InWorkspace
	request.PullRequest = s.Destination == InPullRequest
	if s.Destination == OnBranch || s.Destination == InPullRequest {
		request.Branch = new(s.Branch)
	}
}
