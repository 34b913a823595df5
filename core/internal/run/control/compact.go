package control

import "errors"

// compact has the newest session that to may mean compact its conversation before its next turn.
// That counts against the turn's budget. If it fails, the turn goes on with the whole conversation.
func (s *Steering) compact(to string) error {
	_, open, err := s.newest(to)
	if err != nil {
		return err
	}
	if open == nil {
		return errors.New("that agent has no conversation to compact yet")
	}
	return open.session.CompactNext()
}
