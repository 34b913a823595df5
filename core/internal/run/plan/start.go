package plan

// A Start says when a run is to begin its work. The zero Start means at once.
type Start struct{}

// planStart reads the request's At. The roles have been filled.
func planStart(p *Plan) error { return nil }
