package web

import "testing"

func TestAdviceNamesNoFlag(t *testing.T) {
	for message, want := range map[string]string{
		"role a has no agent: add -a a=CLI, or -a CLI for every role; `hmz plugin list` shows the CLIs": "role a has no agent; choose its CLI under Agents; `hmz plugin list` shows the CLIs",
		"f needs one: add -b duration=1h or -b output_tokens=200k\nf needs it; add -p n=<int>":          "f needs one; set a limit under Budget\nf needs it; fill it in under Params",
		"flow f needs a task: give it after the options, or with --task-file":                           "flow f needs a task; write one under Task",
		"it has changed; undo the change, or add --accept-changes to go on live from there":             "it has changed; undo the change",
		"u refused the key (401); give another with `hmz account update c@n --key`":                     "u refused the key (401); edit the account to give it another",
		"run_args: hmz sets --rm itself; leave out --rm":                                                "run_args: hmz sets --rm itself; leave out --rm",
	} {
		if got := inPageWords(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
