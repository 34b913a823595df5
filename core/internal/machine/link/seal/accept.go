package seal

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"
)

// mostStrangers bounds the connections that have proved nothing yet.
const mostStrangers = 64

// Accept serves each connection that holds the key, until ctx ends and all have been served. It closes the listener.
func (k Key) Accept(ctx context.Context, listener net.Listener, log *slog.Logger, serve func(net.Conn)) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var served sync.WaitGroup
	defer served.Wait()
	var waiting strangers
	for k.derived(); ; {
		raw, err := listener.Accept()
		if ctx.Err() != nil && err != nil || errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Warn("cannot take a connection", "cause", err)
			time.Sleep(time.Second)
			continue
		}
		waiting.add(raw)
		served.Go(func() {
			c, err := k.Answer(ctx, raw)
			if waiting.remove(raw); err != nil {
				log.Warn("refused", "from", raw.RemoteAddr(), "cause", err)
				return
			}
			defer c.Close()
			log.Info("connected", "from", raw.RemoteAddr())
			serve(c)
			log.Info("disconnected", "from", raw.RemoteAddr())
		})
	}
}

// strangers make room by dropping the oldest, so that idle connections lock nobody out.
type strangers struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (s *strangers) add(c net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns = append(s.conns, c); len(s.conns) > mostStrangers {
		s.conns[0].Close()
		s.conns = s.conns[1:]
	}
}

func (s *strangers) remove(c net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = slices.DeleteFunc(s.conns, func(other net.Conn) bool { return other == c })
}
