package link

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/yamux"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

// serving is the line that a server prints just before the link's first byte.
const serving = marker + "serving"

// A server is the far end of one link.
type server struct {
	ctx     context.Context //nolint:containedctx // it ends with the link
	stop    context.CancelFunc
	local   machine.Local
	exports []Export
	private sync.Map // the paths of its private folders

	streams, processes sync.Map // by the ID of a start
}

// Serve answers calls on a stream until the stream or ctx ends. When it returns, no process that it
// started is left. If there are exports, file requests must stay within them.
func Serve(ctx context.Context, stream io.ReadWriteCloser, exports ...Export) error {
	fences, err := layout.Open()
	if err != nil {
		return err
	}
	defer fences.Close()
	if _, err := fmt.Fprintf(stream, "\n%s\n", serving); err != nil {
		return err
	}
	session, err := yamux.Server(stream, sessionConfig())
	if err != nil {
		return err
	}
	s := &server{local: machine.Local{Fences: fences}, exports: exports}
	s.ctx, s.stop = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, func() { session.Close() })
	var calls sync.WaitGroup
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			break
		}
		calls.Go(func() { s.handle(newConn(stream)) })
	}
	s.stop()
	calls.Wait()
	if s.local.Held != nil {
		_ = os.Remove(s.local.Held.Name()) // a file that is left over is unlocked, and so harmless
		s.local.Held.Close()
	}
	return nil
}

func (s *server) handle(c *conn) {
	defer c.Close()
	var request call
	if c.decoder.Decode(&request) != nil {
		return
	}
	if err := s.admit(request); err != nil {
		_ = c.answer(nil, err)
	} else if reply, err := request.serve(s, c); reply != nil || err != nil {
		_ = c.answer(reply, err) // the near end sees the link fail
	}
}

// untilHangUp returns a context that ends when the near end has closed the call.
func (s *server) untilHangUp(c *conn) context.Context {
	ctx, cancel := context.WithCancel(s.ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, c)
	}()
	return ctx
}

// An Export is a folder that file requests may touch. The near end knows it as Virtual, and asks for it as Real.
type Export struct {
	Virtual string   `json:"virtual"`
	Real    string   `json:"real"`
	root    *os.Root // kept open, so that replacing the folder with a link does not redirect requests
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

// Real translates a virtual path into the far machine's real one, by the deepest export that contains
// it. A path in no export is returned as it is.
func (l *Link) Real(virtual string) string {
	found, depth := virtual, 0
	for _, e := range l.Exports {
		if fence.Within(virtual, e.Virtual) && len(e.Virtual) > depth {
			found = filepath.Join(e.Real, virtual[len(e.Virtual):])
			depth = len(e.Virtual)
		}
	}
	return found
}

var errUnexported = fmt.Errorf("%w: it is outside every export", syscall.EACCES)

// openDir opens a folder for a file request. If there are exports, it must lie in one, or be a private
// folder of this link.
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

// admit refuses the calls that touch files without going through openDir, if there are exports.
func (s *server) admit(request call) error {
	switch request.(type) {
	case logCall, sendCall, fillCopyCall, changeCopyCall:
		if len(s.exports) > 0 {
			return errUnexported
		}
	}
	return nil
}
