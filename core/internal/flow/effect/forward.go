package effect

// World is the old name of [Executor].
//
//go:fix inline
type World = Executor

// Usage is the old name of [UsageQuery].
//
//go:fix inline
type Usage = UsageQuery

// Kit is the old name of [Extensions].
//
//go:fix inline
type Kit = Extensions
