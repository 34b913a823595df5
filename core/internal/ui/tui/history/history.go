// Package history keeps the lines typed at the prompt, in history.jsonl.
package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
)

// maxRead is how much of the file's end is read, since nothing prunes it.
const maxRead = 8 << 20

type line struct {
	At      string `json:"at"`
	Workdir string `json:"workdir"`
	Text    string `json:"text"`
}

func path() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, "history.jsonl"), err
}

// Load returns a workspace's lines, oldest first, or every line if it has none.
func Load(workspace string) ([]string, error) {
	name, err := path()
	if err != nil {
		return nil, err
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, max(info.Size()-maxRead, 0), maxRead))
	var own, all []string
	for text := range bytes.Lines(data) {
		var l line
		if json.Unmarshal(text, &l) != nil || l.Text == "" {
			continue
		}
		all = append(all, l.Text)
		if l.Workdir == workspace {
			own = append(own, l.Text)
		}
	}
	if own == nil {
		own = all
	}
	return own, err
}

// Append writes one line, with every secret that hmz knows of masked.
func Append(workspace, text string) error {
	name, err := path()
	if err != nil {
		return err
	}
	masker, err := account.Masker() // made afresh, since a secret may have been stored a moment ago
	if err != nil {
		return err
	}
	text = secret.HideKeys(masker.Text(text))
	data, err := json.Marshal(line{time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"), workspace, text})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n')) // one write, as other terminals share the file
	return errors.Join(err, file.Close())
}

// A Recall steps through earlier lines, and keeps the unsent text to come back to.
type Recall struct {
	lines []string
	back  int // how many lines back the user has stepped; 0 is the draft
	draft string
}

// Prepend puts older lines before those typed so far.
func (r *Recall) Prepend(lines []string) { r.lines = append(lines, r.lines...) }

// Add resets r and adds a line. It skips a blank line or a repeat, and then reports false.
func (r *Recall) Add(text string) bool {
	r.Reset()
	if n := len(r.lines); strings.TrimSpace(text) == "" || n > 0 && r.lines[n-1] == text {
		return false
	}
	r.lines = append(r.lines, text)
	return true
}

// Reset goes back to the newest end, and forgets the draft.
func (r *Recall) Reset() { r.back, r.draft = 0, "" }

// Step goes to an older line for -1 and a newer for 1, if there is one.
func (r *Recall) Step(by int, current string) (text string, found bool) {
	to := r.back - by
	if to < 0 || to > len(r.lines) {
		return "", false
	}
	if r.back == 0 {
		r.draft = current
	}
	r.back = to
	if to == 0 {
		return r.draft, true
	}
	return r.lines[len(r.lines)-to], true
}
