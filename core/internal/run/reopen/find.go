package reopen

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/record/epic"
)

// A conversation is the one in which a role took its last turn.
type conversation struct {
	archive.Conversation
	opened epic.Opened
	model  string
}

// find returns a role's last conversation in a run. dirs are the folders of that run and of those before it.
func find(run epic.Summary, dirs []string, typed string) (conversation, error) {
	byRole, err := lastConversations(dirs)
	if err != nil {
		return conversation{}, err
	}
	role, err := choose(run, slices.Sorted(maps.Keys(byRole)), typed)
	if err != nil {
		return conversation{}, err
	}
	last := byRole[role]
	if strings.HasPrefix(last.ID, "-") {
		return conversation{}, fmt.Errorf("the id of the conversation, %.80q, would be read as an option; go on with `hmz epic continue`", last.ID)
	}
	return last, checkLatest(run, last.ID)
}

// lastConversations goes by the events, since an epic also lists the conversations of side questions.
func lastConversations(dirs []string) (map[string]conversation, error) {
	byRole := map[string]conversation{}
	byID := map[string]epic.Opened{}
	for _, dir := range slices.Backward(dirs) {
		run, err := epic.Open(dir)
		if err != nil {
			return nil, err
		}
		for _, opened := range run.Sessions {
			byID[opened.Session] = opened
		}
		for e, err := range run.Events() {
			if err != nil {
				break // a run that was killed may end in a torn line
			}
			if opened, known := byID[e.Session]; known && e.Agent != "" {
				byRole[e.Agent] = conversation{archive.Conversation{CLI: opened.CLI, ID: opened.Session, Home: opened.Home}, opened, e.Model}
			}
		}
	}
	for role, c := range byRole {
		for id := c.opened.Parent; id != "" && !slices.Contains(c.Parents, id); id = byID[id].Parent {
			c.Parents = append(c.Parents, id)
		}
		byRole[role] = c
	}
	return byRole, nil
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

// checkLatest refuses a conversation that a later run has gone on with, or still may. The
// old copy in the CLI's home would otherwise take the place of the newer one.
func checkLatest(run epic.Summary, id string) error {
	all, err := epic.All("")
	if err != nil {
		return err
	}
	for later := range all {
		if later.Name <= run.Name {
			break
		}
		hasIt := slices.ContainsFunc(later.Sessions, func(opened epic.Opened) bool { return opened.Session == id })
		follows := later.Began.PickedUp == run.Name || later.Began.Continues == run.Name
		if !later.Imported && (hasIt || follows) {
			return fmt.Errorf("%s has gone on from %s; open that one", later.Name, run.Name)
		}
	}
	return nil
}
