package agent

import (
	"cmp"
	"encoding/json"
	"slices"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// raise waits for the verdict on a moment, if anybody listens for it.
func (t *turn) raise(hook plugin.Hook) (refusal string, err error) {
	if !slices.Contains(t.hooks, string(hook.Moment)) {
		return "", nil
	}
	t.send(Message{Type: Raised, Hook: &hook})
	return t.await(nil, Answer)
}

// guarded returns a step that runs use only if no hook blocks it. Every tool raises both the veto and the permission request.
func guarded(tool, command string, input any, use step) step {
	return func(t *turn) error {
		arguments, err := json.Marshal(input)
		if err != nil {
			return err
		}
		t.calls++
		end := Message{Type: Returned, Call: t.calls, Kind: string(failure.Failed)}
		t.log.note(Message{Type: Called, Call: t.calls, Tool: tool, Text: cmp.Or(command, string(arguments))})
		defer func() { t.log.note(end) }()
		for _, moment := range []plugin.Moment{plugin.PreToolUse, plugin.PermissionRequest} {
			refusal, err := t.raise(plugin.Hook{Moment: moment, Tool: tool, Input: arguments, Command: command})
			if err != nil {
				return err
			}
			if refusal != "" {
				return say(refusal)(t)
			}
		}
		err = use(t)
		if err == nil {
			end.Kind = ""
		}
		return err
	}
}

// delegate has a sub-agent obey the directives in task.
func delegate(task string) step {
	const name = "helper"
	return guarded("delegate", "", object{"task": task}, func(t *turn) error {
		if _, err := t.raise(plugin.Hook{Moment: plugin.SubagentStart, Subagent: name, Text: task}); err != nil {
			return err
		}
		for _, next := range obey(unescape(task)) {
			if err := next(t); err != nil {
				return err
			}
		}
		_, err := t.raise(plugin.Hook{Moment: plugin.SubagentStop, Subagent: name, Text: t.answer})
		return err
	})
}
