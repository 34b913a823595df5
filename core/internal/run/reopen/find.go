package reopen

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/resume"
)

// A conversation is the one in which a role took its last turn.
type conversation struct {
	archive.Conversation
	opened         epic.Opened
	account, model string // of that turn
}

// find returns a role's last conversation. chain is the run, and those before it.
func find(chain []epic.Summary, typed string) (conversation, error) {
	byRole := resume.LastConversations(chain)
	role, err := choose(chain[0], slices.Sorted(maps.Keys(byRole)), typed)
	if err != nil {
		return conversation{}, err
	}
	last := conversation{Conversation: byRole[role]}
	if strings.HasPrefix(last.ID, "-") {
		return conversation{}, fmt.Errorf("the id of the conversation, %.80q, would be read as an option; go on with `hmz epic continue`", last.ID)
	}
	for _, run := range slices.Backward(chain) {
		last.learnFrom(run)
	}
	return last, checkLatest(chain[0])
}

// learnFrom takes what a run says of the conversation, which a fallback may have had.
func (c *conversation) learnFrom(run epic.Summary) {
	for _, opened := range run.Sessions {
		if opened.Session == c.ID {
			c.opened = opened
		}
	}
	for e, err := range run.Events() {
		if err == nil && e.Session == c.ID { // a kill may have torn the last line
			c.account = e.Account
			c.model = e.Model
		}
	}
}

// choose returns the one of roles that typed names or begins.
func choose(run epic.Summary, roles []string, typed string) (string, error) {
	fitting := slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return !strings.HasPrefix(role, typed) })
	switch {
	case len(roles) == 0:
		return "", fmt.Errorf("no agent of %s had a conversation; `hmz epic list` shows the other runs", run.Name)
	case slices.Contains(roles, typed):
		return typed, nil
	case len(fitting) == 1:
		return fitting[0], nil
	case len(fitting) == 0:
		return "", fmt.Errorf("%s has no conversation of a role %.80q; use one of: %s", run.Name, typed, strings.Join(roles, ", "))
	}
	return "", fmt.Errorf("%s has conversations of several roles; name one of: %s", run.Name, strings.Join(fitting, ", "))
}

// checkLatest refuses a run that a later one has gone on from. Its old copy of a
// conversation, once in the CLI's home, would take the place of the newer one.
func checkLatest(run epic.Summary) error {
	all, err := epic.All("")
	if err != nil {
		return err
	}
	for later := range all {
		if later.Name <= run.Name {
			break
		}
		follows := later.Began.PickedUp == run.Name || later.Began.Continues == run.Name
		if !later.Imported && follows {
			return fmt.Errorf("%s has gone on from %s; open that one", later.Name, run.Name)
		}
	}
	return nil
}
