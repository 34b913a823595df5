package gc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
)

// anything is mentioned by a journal that cannot be read.
const anything = "*"

// mentions reports whether a journal of the lineage has name as that of its first
// epic, of a folder that it derived (by [tail]), of a snapshot or of a pinned commit.
func (l *lineage) mentions(name string) bool {
	return slices.ContainsFunc(l.epics, func(r *record) bool {
		if r.mentions == nil {
			if r.mentions = map[string]bool{}; r.journaled && !r.Imported {
				readMentions(filepath.Join(r.Dir, journal.FileName), r.mentions)
			}
		}
		return r.mentions[name] || r.mentions[anything]
	})
}

// tail names a derived folder by what does not depend on how the home was spelt.
func tail(root string) string {
	parts := strings.Split(root, "/")
	return strings.Join(parts[max(0, len(parts)-3):], "/")
}

// readMentions passes over damage, which [journal.Read] refuses: the user may yet mend it and resume.
func readMentions(path string, into map[string]bool) {
	file, err := os.Open(path)
	if err != nil {
		into[anything] = true
		return
	}
	defer file.Close()
	sealer := secret.NewSealer(secret.Masker{})
	for lines := bufio.NewReader(file); err == nil; {
		var text []byte
		text, err = lines.ReadBytes('\n')
		var line struct {
			Op      string
			Request struct{ Lineage string }
			Result  json.RawMessage
			Value   map[string]any
			Sealed  string
		}
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
		_ = json.Unmarshal(text, &line) // what has another type is left out
		if line.Sealed != "" {          // the mask may cover a part of a name
			opened, err := journal.UnsealLine(text, sealer)
			into[anything] = into[anything] || err != nil
			_ = json.Unmarshal(opened, &line) // as above
		}
		into[line.Request.Lineage] = true
		for _, value := range line.Value {
			if commit, isText := value.(string); isText {
				into[commit] = true
			}
		}
		for _, name := range named(line.Op, line.Result) {
			into[string(name)] = true
		}
	}
}

func named(op string, result json.RawMessage) (names []effect.Bytes) {
	switch op {
	case effect.Clone, effect.Scratch, effect.Worktree, effect.Instance:
		var derived effect.DeriveResult
		_ = json.Unmarshal(result, &derived) // a step that failed has none
		return []effect.Bytes{effect.Bytes(tail(string(derived.Root)))}
	case new(effect.Snapshot).Op():
		names = make([]effect.Bytes, 1)
		_ = json.Unmarshal(result, &names[0])
	case new(effect.Snapshots).Op():
		_ = json.Unmarshal(result, &names)
	}
	return names
}
