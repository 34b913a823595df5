package layout

// Site is [Fences].
//
//go:fix inline
type Site = Fences
