package live

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"reflect"
	"slices"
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
	owed     atomic.Int32 // how many requests await their reply
	// changed is closed at the next Wake. It is nil while no watcher waits.
	changed atomic.Pointer[chan struct{}]

	mu      sync.Mutex // guards the rest
	clients []client
	claim   client // the one that has the questions to itself, or the zero client
}

// Listen makes the socket of the named epic, which must record what it returns.
// Front ends that connect wait until Serve is called.
func (s *Server) Listen(epic string) (path, ticket string, err error) {
	dir, err := paths.Machine()
	if err != nil {
		return "", "", err
	}
	path = filepath.Join(dir, socketPrefix+epic+socketSuffix)
	s.ticket = rand.Text()
	Sweep(context.Background(), dir)
	if s.listener, err = listenUnswept(path); err != nil {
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
	s.host = host
	s.stop = stop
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
	keepOpen := context.AfterFunc(serving, func() { _ = conn.Close() })
	defer keepOpen()
	var asked request
	if json.NewDecoder(io.LimitReader(conn, 7*maxText)).Decode(&asked) != nil { // JSON may take six bytes to spell one
		return
	}
	if subtle.ConstantTimeCompare([]byte(asked.Ticket), []byte(s.ticket)) != 1 {
		return
	}
	ctx, leave := context.WithCancel(serving)
	defer leave()
	go func() { // the front end calls its request off by hanging up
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
		keepOpen() // the reply is sent even if the server closes meanwhile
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
		}
		if asked.Op == opAway {
			return "", s.host.SetAway(asked.On)
		}
		return "", s.host.Answer(by.name, asked.To, asked.Text)
	}
	return "", fmt.Errorf("this run cannot %.40q; a later release of hmz can", asked.Op)
}

// A client is a front end that has joined.
type client struct{ token, name string }

// bars is called on the client that has the claim. It returns why other may not answer, or nil.
func (c client) bars(other client) error {
	if c.token == "" || c == other {
		return nil
	}
	return fmt.Errorf("%s has claimed this run's questions; answer there, or leave there first", c.name)
}

// find returns the client with that token, or a nameless one. s.mu is held.
func (s *Server) find(token string) client {
	if i := slices.IndexFunc(s.clients, func(c client) bool { return c.token == token }); i >= 0 {
		return s.clients[i]
	}
	return client{name: "somebody"}
}

func (s *Server) setClaim(token string, claimed bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	by := s.find(token)
	if by.token == "" {
		return errors.New("this front end is not attached; attach again")
	}
	if err := s.claim.bars(by); err != nil {
		return err
	}
	s.claim = client{}
	if claimed {
		s.claim = by
	}
	s.host.SetClaimed(claimed)
	return nil
}

func (s *Server) join(token, name string) (leave func()) {
	defer s.Wake()
	s.mu.Lock()
	defer s.mu.Unlock()
	joined := client{token, name}
	for n := 2; slices.ContainsFunc(s.clients, func(c client) bool { return c.name == joined.name }); n++ {
		joined.name = fmt.Sprintf("%s#%d", name, n)
	}
	s.clients = append(s.clients, joined)
	return func() {
		defer s.Wake()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.clients = slices.DeleteFunc(s.clients, func(c client) bool { return c == joined })
		if s.claim == joined {
			s.claim = client{}
			s.host.SetClaimed(false)
		}
	}
}

// Wake says that there are new events, or that the status may have changed. It
// never blocks, and costs one atomic load while nobody is watching.
func (s *Server) Wake() {
	if s.changed.Load() == nil {
		return
	}
	if changed := s.changed.Swap(nil); changed != nil {
		close(*changed)
	}
}

func (s *Server) nextChange() <-chan struct{} {
	for {
		s.changed.CompareAndSwap(nil, new(make(chan struct{})))
		if changed := s.changed.Load(); changed != nil {
			return *changed
		}
	}
}

// watch sends a reply whenever the run may have changed. A reader that stalls holds up only this goroutine.
func (s *Server) watch(ctx context.Context, out *json.Encoder) {
	const leastPause = 20 * time.Millisecond
	for last := new(Status); ctx.Err() == nil; {
		changed := s.nextChange()
		began := time.Now()
		status := s.status()
		var news reply
		if !reflect.DeepEqual(timeless(status), timeless(*last)) {
			news.Status = &status
			last = &status
		}
		pause := max(leastPause, 20*time.Since(began)) // thousands of branches take a while to list
		if out.Encode(news) != nil {
			return
		}
		var rested <-chan time.Time
		if len(status.Resting) > 0 {
			rested = time.After(time.Until(status.Resting[0].Until))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		select {
		case <-changed:
		case <-rested:
		case <-ctx.Done():
		}
	}
}

// timeless drops what a front end can work out from its own clock.
func timeless(status Status) Status {
	status.At = time.Time{}
	if status.Ticking {
		status.Seconds = 0
	}
	return status
}

func (s *Server) status() Status {
	status := s.host.Status()
	s.mu.Lock()
	defer s.mu.Unlock()
	status.Claim = s.claim.name
	for _, c := range s.clients {
		status.Clients = append(status.Clients, c.name)
	}
	return status
}
