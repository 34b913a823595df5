package agent

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// A conversation is all that the agent was told. Its log, sessions/<id>.jsonl, also has what the agent did.
type conversation struct {
	id       string
	dir      string
	messages []Message
}

func openConversation(resume string, fork bool) (*conversation, error) {
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	c := &conversation{id: resume, dir: filepath.Join(home, "sessions")}
	if resume != "" {
		if err := c.read(); err != nil {
			return nil, err
		}
		if !fork {
			return c, nil
		}
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, err
	}
	fresh := &conversation{id: strings.ToLower(rand.Text()), dir: c.dir}
	if err := fresh.add(c.messages...); err != nil || !fork {
		return fresh, err
	}
	return fresh, fresh.write(Message{Type: Forked})
}

func (c *conversation) path() string { return filepath.Join(c.dir, filepath.Base(c.id)+".jsonl") }

func (c *conversation) read() error {
	file, err := os.Open(c.path())
	if errors.Is(err, fs.ErrNotExist) {
		return failure.New(failure.Lost, "no conversation has the id %q", c.id)
	} else if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var message Message
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return failure.New(failure.Lost, "%s is damaged: %v", c.path(), err)
		}
		if message.Type == Prompt || message.Type == Steer {
			c.messages = append(c.messages, message)
		}
	}
}

func (c *conversation) add(messages ...Message) error {
	c.messages = append(c.messages, messages...)
	return c.write(messages...)
}

// note logs what the agent did. Only a trace reads that, so no turn fails over it.
func (c *conversation) note(message Message) { _ = c.write(message) }

func (c *conversation) write(messages ...Message) error {
	file, err := os.OpenFile(c.path(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	for _, message := range messages {
		message.Time = cmp.Or(message.Time, time.Now().UnixMicro())
		err = errors.Join(err, encoder.Encode(message))
	}
	return errors.Join(err, file.Close())
}

// prompts returns the text of every turn's prompt, oldest first.
func (c *conversation) prompts() []string {
	var prompts []string
	for _, message := range c.messages {
		if message.Type == Prompt {
			prompts = append(prompts, message.Text)
		}
	}
	return prompts
}
