package fence

// Means is [Features].
//
//go:fix inline
type Means = Features

// Hold is [Features.Gaps].
//
//go:fix inline
func (f Features) Hold(policy Policy) ([]string, error) { return f.Gaps(policy) }
