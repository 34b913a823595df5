// Package agent is a coding-agent CLI that has a script for a model. Like a
// real one, it speaks JSON lines on its standard streams, runs commands, and
// keeps its conversations under a home of its own.
//
// docs/reference/testing-flows.md describes scripts. With none, or with the model name "scripted", the agent obeys the
// directives in its prompt, in order. An argument ends at the first >>.
//
//	SAY<<text>>, RUN<<command>>, ASK<<question>>, FAIL<<kind>>, TOOL<<name {"a": 1}>>
//	                       as the keys of a script
//	DELEGATE<<RUN[[ls]]>>  as delegate; [[ and ]] stand for << and >>
//	HANG<<seconds>>        as sleep
//	EVENTS<<n>>            says "event 1" to "event n"
//	BIG<<bytes>>           says one message of that size
//	EXIT<<status>>         dies in the middle of the turn
//	HISTORY<<>>            says the conversation's earlier prompts, one a line
//	MODEL<<text>>          asks a model server, and says its answer; [[ and ]] are sent as << and >>
//
// Steered words are read in the same way, with or without a script, and add their steps to the end of the turn.
// The agent listens for them during run, ask and sleep. A goal is met when the turn's steps are done.
//
// The steps run, write, tool and delegate raise pre_tool_use and then permission_request. The hook's tool is the
// step's name, with the input command, path and content, or task. For an MCP tool it has that tool's name and
// arguments. A blocked step says "blocked: REASON", and the turn goes on. The sub-agent is named helper.
//
// MODEL makes one Chat Completions request for the model "scripted", and never retries. The server is the account's,
// or else $HMZ_SCRIPTED_URL. The key is the gateway's token, or else $HMZ_SCRIPTED_KEY, or else the file sign-in in
// the home, which the way "login" writes. Status 401 fails as refused, 402 as spent, 429 as throttled and 500 as dropped.
// The server's counts replace the turn's 100 tokens.
//
// Conversations are kept in sessions/ID.jsonl under $HMZ_SCRIPTED_HOME, by default ~/.hmz-scripted.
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
