package link

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
)

// An Export is a folder that file requests may touch. The near end knows it as Virtual, and asks for it as Real.
type Export struct {
	Virtual string   `json:"virtual"`
	Real    string   `json:"real"`
	root    *os.Root // held, so that a link put in the folder's place leads nowhere
}

// OpenExport opens VIRTUAL[:REAL] for as long as this process lives.
func OpenExport(text string) (e Export, err error) {
	virtual, actual, _ := strings.Cut(text, ":")
	if !filepath.IsAbs(virtual) {
		return e, fmt.Errorf("%.200q does not begin with an absolute path; write VIRTUAL[:REAL], as in /work:/srv/app", text)
	}
	if actual, err = filepath.Abs(cmp.Or(actual, virtual)); err != nil {
		return e, err
	}
	e = Export{Virtual: filepath.Clean(virtual), Real: fence.Resolved(actual)}
	if e.root, err = os.OpenRoot(e.Real); err != nil {
		return e, fmt.Errorf("%w; make the folder, or name another", err)
	}
	return e, nil
}

// Real returns the far path of one that the deepest export over it calls virtual. Any other is its own.
func (l *Link) Real(virtual string) string {
	found, depth := virtual, 0
	for _, e := range l.Exports {
		if fence.Within(virtual, e.Virtual) && len(e.Virtual) > depth {
			found, depth = filepath.Join(e.Real, virtual[len(e.Virtual):]), len(e.Virtual)
		}
	}
	return found
}

var errUnexported = fmt.Errorf("%w: it is outside every export", syscall.EACCES)

// openDir keeps to the exports, if there are any, and to the link's own private folders.
func (s *server) openDir(path string) (machine.Dir, error) {
	if _, private := s.private.Load(path); private || len(s.exports) == 0 {
		return s.local.OpenDir(path)
	}
	for _, e := range s.exports {
		if name, err := filepath.Rel(e.Real, path); err == nil && filepath.IsLocal(name) {
			return machine.OpenUnder(e.root, name)
		}
	}
	return nil, &fs.PathError{Op: "open", Path: path, Err: errUnexported}
}

// admit refuses, where there are exports, the file requests that do not go through openDir.
func (s *server) admit(request call) error {
	switch request.(type) {
	case logCall, sendCall, furnishCall, changeCopyCall:
		if len(s.exports) > 0 {
			return errUnexported
		}
	}
	return nil
}
