package effect

import "strings"

// Command returns the script, or the words of the command.
func (e *Exec) Command() string { return e.Script + strings.Join(e.Argv, " ") }

// Subject returns the prompt, command, path or question of an effect that has one.
// It is neither masked nor cut.
func Subject(e Effect) string {
	switch e := e.(type) {
	case *Turn:
		return e.Session.Role + ": " + e.Prompt
	case *Exec:
		return e.Command()
	case *Read:
		return e.Path
	case *Write:
		return e.Path
	case *Halt:
		return e.Message
	case *Ask:
		return e.Text
	}
	return ""
}
