package link

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/hashicorp/yamux"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
)

// serving is the line before the link's first byte.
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

// Serve answers on a stream until it ends or ctx does. By then nothing that it started is left.
// With exports, its file requests stay within them.
func Serve(ctx context.Context, stream io.ReadWriteCloser, exports ...Export) error {
	site, err := layout.Open()
	if err != nil {
		return err
	}
	defer site.Close()
	if _, err := fmt.Fprintf(stream, "\n%s\n", serving); err != nil {
		return err
	}
	session, err := yamux.Server(stream, sessionConfig())
	if err != nil {
		return err
	}
	s := &server{local: machine.Local{Site: site}, exports: exports}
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
		_ = os.Remove(s.local.Held.Name()) // a leftover is only an empty claim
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
