package copies

// Furnished is [Result].
//
//go:fix inline
type Furnished = Result
