package agent

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// ShellVar names the shell for commands, in place of /bin/sh.
const ShellVar = "HMZ_SCRIPTED_SHELL"

// The CLI's home is $HomeVar, else DefaultHome in the user's.
const (
	HomeVar     = "HMZ_SCRIPTED_HOME"
	DefaultHome = ".hmz-scripted"
)

// SignIn is the file in the home where --login keeps a key.
const SignIn = "sign-in"

func homeDir() (string, error) {
	if home := os.Getenv(HomeVar); home != "" {
		return home, nil
	}
	user, err := os.UserHomeDir()
	return filepath.Join(user, DefaultHome), err
}

// login keeps the first line of the standard input as the key.
func login() error {
	fmt.Fprint(os.Stderr, "Any word to sign in with: ")
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the last line needs no end
	if line = strings.TrimSpace(line); line == "" {
		return errors.New("nothing was typed")
	}
	home, err := homeDir()
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(home, 0o700), os.WriteFile(filepath.Join(home, SignIn), []byte(line), 0o600))
}

// storedKey returns "" if nobody has signed in.
func storedKey() string {
	home, err := homeDir()
	if err != nil {
		return ""
	}
	key, _ := os.ReadFile(filepath.Join(home, SignIn))
	return string(key)
}
