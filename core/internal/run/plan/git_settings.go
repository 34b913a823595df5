package plan

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/gitconfig"
)

// gitSettings has the text of some of git's settings files, by their real paths.
type gitSettings map[string]string

// read adds a file and all that it includes. It ignores the condition of an include, which may hold
// in a copy though not in the checkout. It skips a file that the user cannot read, since no agent can either.
func (s gitSettings) read(path string) {
	real := fence.Resolved(path)
	if _, seen := s[real]; seen {
		return
	}
	if info, err := os.Stat(real); err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := os.Open(real)
	if err != nil {
		return
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, gitconfig.MaxSize))
	lines := gitconfig.Split(string(text))
	s[real] = gitconfig.Join(lines) // a value may have been spread over several lines
	for _, line := range lines {
		switch inHome, isInHome := strings.CutPrefix(line.Value, "~/"); {
		case !line.IsInclude():
		case isInHome:
			s.read(filepath.Join(os.Getenv("HOME"), inHome))
		case filepath.IsAbs(line.Value):
			s.read(line.Value)
		default:
			s.read(filepath.Join(filepath.Dir(path), line.Value))
		}
	}
}
