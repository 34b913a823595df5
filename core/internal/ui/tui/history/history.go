// Package history keeps the lines typed at the prompt, in history.jsonl.
package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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
		if all = append(all, l.Text); l.Workdir == workspace {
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
	if text, err = mask(text); err != nil {
		return err
	}
	data, err := json.Marshal(line{time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"), workspace, text})
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(name), 0o700)); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n')) // one write, as other terminals share the file
	return cmp.Or(err, file.Close())
}

// mask looks the secrets up each time, since one may have been stored a moment ago.
func mask(text string) (string, error) {
	masker, err := account.Masker()
	if err != nil {
		return "", err
	}
	return secret.HideKeys(masker.Text(text)), nil
}
