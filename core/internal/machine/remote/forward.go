package remote

// Outpost is [Machine].
//
//go:fix inline
type Outpost = Machine
