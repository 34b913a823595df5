package pi

import (
	"cmp"
	"strconv"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

func (m *message) broke() bool { return m.StopReason == "error" || m.StopReason == "aborted" }

// outcome says how a turn ends if m is its last answer.
func (cli CLI) outcome(m *message) error {
	switch m.StopReason {
	case "error":
		return cli.failure(cmp.Or(m.ErrorStatus, statusIn(m.ErrorMessage)), m.ErrorMessage)
	case "aborted":
		return failure.TurnInterrupted(cli.Name)
	case "length":
		return failure.New(failure.Failed, "%s's answer was cut off at the model's limit on output", cli.Name)
	}
	return nil
}

// statusIn finds the HTTP status in "429 …", "429: …" and "Vendor API error (429): …".
func statusIn(text string) int {
	if _, after, ok := strings.Cut(text, "API error ("); ok && (text[0] < '0' || text[0] > '9') {
		text = after
	}
	digits := text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]
	if status, _ := strconv.Atoi(digits); status >= 400 && status < 600 {
		return status
	}
	return 0
}

func (cli CLI) failure(status int, text string) error {
	return failure.New(cmp.Or(kindIn(text), failure.Classify(status, text)), "%s: %s", cli.Name, text)
}

func (cli CLI) death(exit plugin.Exit) error {
	err := exit.Failure(cli.Name)
	if _, rest, moved := strings.Cut(exit.Stderr, "Session found in different project: "); moved {
		folder, _, _ := strings.Cut(rest, "\n")
		return failure.New(failure.Unsupported, "%s can go on with this conversation only in %s, where it began; fork it instead", cli.Name, folder)
	}
	if err.Kind != failure.Killed {
		err.Kind = cmp.Or(kindIn(exit.Stderr), err.Kind)
	}
	return err
}

// kindIn returns the failure kind for the CLIs' own messages, which come with no code, or "" for any other text.
func kindIn(text string) failure.Kind {
	has := func(phrase string) bool { return strings.Contains(text, phrase) }
	switch {
	case has("No session found matching"), has(`Session "`) && has(`" not found`):
		return failure.Lost
	case has(`Model "`) && has(`" not found`):
		return failure.Retired
	case has("No API key"), has("No models available"), has("No model selected"):
		return failure.Refused
	}
	return ""
}

func (cli CLI) swallowed() error {
	return failure.New(failure.Failed, "one of %s's extensions took the words, and the agent never had them", cli.Name)
}
