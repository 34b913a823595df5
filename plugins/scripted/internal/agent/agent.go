// Package agent is a coding-agent CLI that has a script for a model. Like a
// real one, it speaks JSON lines on its standard streams, runs commands, and
// keeps its conversations under a home of its own.
package agent

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// Version is what --version prints.
const Version = "0.1.0"

type agent struct {
	script script   // nil obeys the directives in each prompt
	hooks  []string // the moments to raise
	log    *conversation
	inbox  chan Message // closed with the standard input
	out    *json.Encoder
}

// Main runs the CLI until its input ends, and returns the exit status.
func Main(args []string) int {
	flags := flag.NewFlagSet("hmz-plugin-scripted agent", flag.ExitOnError)
	scriptPath := flags.String("script", "", "the YAML `file` to follow")
	spare := flags.String("spare", "", "the `file` to follow if that one cannot be read")
	resume := flags.String("resume", "", "the `id` of the conversation to go on with")
	fork := flags.Bool("fork", false, "go on under a new id")
	hooks := flags.String("hooks", "", "the `moments` to raise, with commas between")
	version := flags.Bool("version", false, "print the version")
	models := flags.Bool("models", false, "print the models, as JSON")
	signIn := flags.Bool("login", false, "keep a key from the standard input")
	_ = flags.Parse(args) // exits on an error
	switch {
	case *version:
		fmt.Println(Version)
		return 0
	case *models:
		fmt.Printf(`{"models": [%q]}`+"\n", Model)
		return 0
	case *signIn:
		if err := login(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	}

	if _, err := os.ReadFile(*scriptPath); err != nil && *spare != "" {
		scriptPath = spare
	}
	a := &agent{hooks: strings.Split(*hooks, ","), inbox: make(chan Message), out: json.NewEncoder(os.Stdout)}
	if err := a.load(*scriptPath, *resume, *fork); err != nil {
		a.send(failed(err))
		return 1
	}
	a.send(Message{Type: Ready, Text: a.log.id})
	go a.listen(os.Stdin)
	for message := range a.inbox {
		switch message.Type {
		case Prompt:
			end := a.take(message)
			a.log.note(Message{Type: end.Type, Kind: end.Kind, Input: end.Input, Tokens: end.Tokens, Cost: end.Cost})
			a.send(end)
		case Steer: // it crossed the turn's end, so it only joins the history
			if err := a.hear(message); err != nil {
				fmt.Fprintln(os.Stderr, err)
				return 1
			}
		}
	}
	return 0
}

func (a *agent) load(scriptPath, resume string, fork bool) (err error) {
	if scriptPath != "" && scriptPath != Model {
		if a.script, err = readScript(scriptPath); err != nil {
			return err
		}
	}
	a.log, err = openConversation(resume, fork)
	return err
}

func (a *agent) listen(input io.Reader) {
	defer close(a.inbox)
	for decoder := json.NewDecoder(input); ; {
		var message Message
		if err := decoder.Decode(&message); err != nil {
			if !errors.Is(err, io.EOF) {
				fmt.Fprintln(os.Stderr, "reading the input:", err)
			}
			return
		}
		a.inbox <- message
	}
}

// send writes one message. It drops the error, because SIGPIPE ends the process once nobody reads.
func (a *agent) send(message Message) { _ = a.out.Encode(message) }

// hear acknowledges steered words and remembers them.
func (a *agent) hear(steer Message) error {
	a.send(Message{Type: Took, Text: steer.Text})
	return a.log.add(steer)
}

func failed(err error) Message {
	return Message{Type: Failed, Kind: string(failure.KindOf(err)), Text: err.Error()}
}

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
