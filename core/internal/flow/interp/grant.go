package interp

import "hmz.local/core/internal/config/grant"

// readGrant unpacks the keywords of a grant, and more of the caller's.
func readGrant(c call, more ...any) (g grant.Grant, err error) {
	err = c.unpackKeywords(0, append(more,
		"local?", (*string)(&g.Local), "user?", (*string)(&g.User), "system?", (*string)(&g.System), "online?", (*string)(&g.Online),
		"hosts?", (*stringList)(&g.Hosts), "read?", (*stringList)(&g.Read), "write?", (*stringList)(&g.Write))...)
	return g, err
}

// unpackGrant is readGrant for a declaration, which the defaults complete.
func unpackGrant(c call, more ...any) (grant.Grant, error) {
	g, err := readGrant(c, more...)
	if err != nil {
		return g, err
	}
	if g, err = grant.Complete(g); err != nil {
		return g, c.errorf("%w", err)
	}
	return g, nil
}

// under returns c with its effects held to a grant.
func (c call) under(g grant.Grant) call {
	c.grant = g
	return c
}
