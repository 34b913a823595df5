package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/core/internal/ui/progress"
)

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
