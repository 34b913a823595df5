package live

import (
	"errors"
	"fmt"
	"slices"
)

// A client is a front end that has joined.
type client struct{ token, name string }

// bars says why other may not answer, if c has the claim.
func (c client) bars(other client) error {
	if c.token == "" || c == other {
		return nil
	}
	return fmt.Errorf("%s has claimed this run's questions; answer there, or leave there first", c.name)
}

// find needs s.mu.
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
	} else if err := s.claim.bars(by); err != nil {
		return err
	}
	if s.claim = (client{}); claimed {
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
		if s.clients = slices.DeleteFunc(s.clients, func(c client) bool { return c == joined }); s.claim == joined {
			s.claim = client{}
			s.host.SetClaimed(false)
		}
	}
}
