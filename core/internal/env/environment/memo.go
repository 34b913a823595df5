package environment

// A Memo carries an operation's plan over a crash, so that the operation, run
// again, finishes what it began rather than start from half-changed files.
type Memo interface {
	// Recall reads what an earlier try kept, and reports whether there was any.
	Recall(plan any) bool
	// Keep returns once plan is safe on disk.
	Keep(plan any) error
}
