package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/core/internal/ui/progress"
)

func (a *app) secretCommand() *cli.Command {
	return a.group("secret", "store keys that the settings refer to as {secret: NAME}",
		&cli.Command{
			Name: "list", Usage: "list the secrets, by name and fingerprint",
			UsageText: "hmz secret list [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(0, 0, a.secretList),
		},
		&cli.Command{
			Name: "set", Usage: "store a secret from stdin or a hidden prompt; no command shows it again",
			UsageText: "hmz secret set NAME [< FILE]",
			Action:    a.keyAction(1, a.secretSet),
		},
		&cli.Command{
			Name: "remove", Usage: "delete a secret", UsageText: "hmz secret remove NAME",
			Action: a.action(1, 1, func(c *cli.Context) error { return refused(secret.Remove(c.Args().First())) }),
		})
}

var errKeyInArgs = errors.New("a key is never an argument, which other users and the shell's history can see; pipe it in, or type it at the prompt")

// keyAction is [app.action] for a command that takes a key. Its error does not quote a stray argument, which may be the key.
func (a *app) keyAction(most int, do cli.ActionFunc) cli.ActionFunc {
	return a.action(1, math.MaxInt, func(c *cli.Context) error {
		if c.NArg() > most {
			return misused("there are too many arguments; %w", errKeyInArgs)
		}
		return do(c)
	})
}

func (a *app) secretList(c *cli.Context) error {
	entries, err := secret.List()
	if err != nil {
		return err
	}
	if len(entries) == 0 && !c.Bool("json") {
		a.tell("No secrets. Store one with `hmz secret set NAME`.")
		return nil
	}
	rows := table{{"NAME", "FINGERPRINT", "CHANGED"}}
	for _, entry := range entries {
		rows.add(entry.Name, entry.Fingerprint, entry.Changed.Local().Format(time.DateTime))
	}
	return a.printList(c, entries, rows)
}

func (a *app) secretSet(c *cli.Context) error {
	name := c.Args().First()
	if err := secret.CheckName(name); err != nil {
		return refused(err)
	}
	value, err := a.readSecret("The value of " + name)
	if err != nil {
		return refused(err)
	}
	if value == "" {
		return refused(fmt.Errorf("the value is empty, so %s was not changed; pipe it in, or type it at the prompt", name))
	}
	if err := secret.Set(name, value); err != nil {
		return err
	}
	a.tell("Stored %s, with the fingerprint %s.", name, secret.Fingerprint(value))
	return nil
}

// readSecret returns all of a piped stdin, or a line typed unseen.
func (s Streams) readSecret(prompt string) (string, error) {
	if isTerminal(s.In) {
		return s.prompt(prompt+" (hidden)", true)
	}
	text, err := textfile.ReadFrom(s.In, "stdin", secret.MaxSize)
	if err == nil && strings.ContainsRune(string(text), 0) {
		err = errors.New("stdin holds a NUL; give the key as text")
	}
	return secret.Clean(string(text)), err
}

// prompt reads a line from the terminal. Raw mode makes Ctrl-C a key, so that
// the terminal is always put back, and lifts the kernel's limit on a line.
func (s Streams) prompt(question string, hidden bool) (string, error) {
	fd := int(s.In.(*os.File).Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }() // there is no other way to restore it
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{byteReader{s.In}, s.Err}, progress.Clean(question)+": ")
	read := terminal.ReadLine
	if hidden {
		read = func() (string, error) { return terminal.ReadPassword(progress.Clean(question) + ": ") }
	}
	line, err := read()
	const longest = 4096 // package term drops what is typed beyond this
	switch {
	case err != nil:
		_, _ = io.WriteString(s.Err, "\r\n")
		return "", errors.New("no answer was given, and nothing was changed")
	case len([]rune(line)) >= longest:
		return "", fmt.Errorf("a prompt takes under %d characters; pipe the value in", longest)
	}
	return secret.Clean(line), nil
}

// A byteReader reads one byte at a time, so that input after the line stays unread for the next prompt.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
