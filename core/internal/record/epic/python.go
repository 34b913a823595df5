package epic

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// takeCalledSessions adds the conversations of sub-flows, which the Python
// humanize named only in the calls' own records.
func (s *Summary) takeCalledSessions() {
	records, _ := fs.Glob(os.DirFS(s.Dir), "epic.*.jsonl") // the pattern is sound
	for _, name := range records {
		file, err := os.Open(filepath.Join(s.Dir, name))
		if err != nil {
			continue // the other records are still worth reading
		}
		var call Summary
		_ = eachLine(file, call.take) // keep whatever could be read
		file.Close()
		for _, opened := range call.Sessions {
			if !slices.Contains(s.Sessions, opened) {
				s.Sessions = append(s.Sessions, opened)
			}
		}
	}
}
