package live

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/run/live/socket"
)

// A Host is a run as its [Server] directs it. by names a front end.
type Host interface {
	// Status leaves Claim and Clients to the server.
	Status() Status
	Say(by, to, text string) error
	Answer(by, question, text string) error
	Stop(by string, force bool)
	SetAway(away bool) error
	// SetClaimed must not call the server.
	SetClaimed(claimed bool)
	Aside(ctx context.Context, to, question string) (string, error)
	Mask(text string) string
}

// A Server is a run's end of its socket. The zero one has no socket, and does nothing.
type Server struct {
	listener *socket.Listener
	ticket   string
	host     Host
	stop     context.CancelFunc
	owed     atomic.Int32 // replies
	// changed is closed at the next Wake. It is nil while no watcher waits.
	changed atomic.Pointer[chan struct{}]

	mu      sync.Mutex // guards the rest
	clients []client
	claim   client
}

// Listen makes the socket of the named epic, which must record what it returns.
// Front ends wait there until Serve.
func (s *Server) Listen(epic string) (path, ticket string, err error) {
	dir, err := paths.Machine()
	if err != nil {
		return "", "", err
	}
	path, s.ticket = filepath.Join(dir, socketPrefix+epic+socketSuffix), rand.Text()
	if s.listener, err = socket.Listen(path); err != nil {
		return "", "", err
	}
	return path, s.ticket, nil
}

// Serve begins to answer for host.
func (s *Server) Serve(host Host) {
	if s.listener == nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	s.host, s.stop = host, stop
	go s.listener.Serve(func(conn net.Conn) { s.handle(ctx, conn) })
}

// Close hangs up on every front end, which tells them that the run is over.
func (s *Server) Close() {
	if s.listener != nil {
		s.listener.Close()
		s.listener = nil
	}
	if s.stop != nil {
		s.stop()
	}
	// The process may exit next, and whoever stopped or answered it is owed a reply.
	for deadline := time.Now().Add(patience); s.owed.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func (s *Server) handle(serving context.Context, conn net.Conn) {
	keep := context.AfterFunc(serving, func() { _ = conn.Close() })
	defer keep()
	var asked request
	if json.NewDecoder(io.LimitReader(conn, 7*maxText)).Decode(&asked) != nil { // JSON may spell a byte with six
		return
	}
	if subtle.ConstantTimeCompare([]byte(asked.Ticket), []byte(s.ticket)) != 1 {
		return
	}
	ctx, leave := context.WithCancel(serving)
	defer leave()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		leave()
	}()
	out := json.NewEncoder(conn)
	switch {
	case asked.Op == opWatch:
		s.watch(ctx, out)
	case asked.Protocol != protocol:
		_ = out.Encode(reply{Error: "another release of hmz started this run; direct it with that one"})
	case asked.Op == opJoin:
		defer s.join(asked.Client, s.host.Mask(asked.Text))()
		_ = out.Encode(reply{})
		<-ctx.Done()
	default:
		keep()
		s.owed.Add(1)
		defer s.owed.Add(-1)
		text, err := s.obey(ctx, asked)
		answer := reply{Text: s.host.Mask(text)}
		if err != nil {
			answer.Error = s.host.Mask(err.Error())
		}
		s.Wake()
		_ = out.Encode(answer) // whoever asked may have left
	}
}

func (s *Server) obey(ctx context.Context, asked request) (string, error) {
	s.mu.Lock()
	by, claim := s.find(asked.Client), s.claim
	s.mu.Unlock()
	switch asked.Op {
	case opSay:
		return "", s.host.Say(by.name, asked.To, asked.Text)
	case opStop:
		s.host.Stop(by.name, asked.On)
		return "", nil
	case opAside:
		return s.host.Aside(ctx, asked.To, asked.Text)
	case opClaim:
		return "", s.setClaim(asked.Client, asked.On)
	case opAnswer, opAway:
		if err := claim.bars(by); err != nil {
			return "", err
		} else if asked.Op == opAway {
			return "", s.host.SetAway(asked.On)
		}
		return "", s.host.Answer(by.name, asked.To, asked.Text)
	}
	return "", fmt.Errorf("this run cannot %.40q; a later release of hmz can", asked.Op)
}
