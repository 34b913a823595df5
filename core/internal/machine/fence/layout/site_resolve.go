package layout

// Resolve lays out a fence as [Site.Lay] does, and changes nothing.
func (s *Site) Resolve(request Request, files string) (*Plan, error) {
	return resolve(request, s.scratch, files, onlyLook)
}
