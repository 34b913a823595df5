package fence

// A Mark is a fact about a fence that the kernel tells to every process inside. Unlike a
// variable, it reaches a process that was started with an empty environment, or in a further fence.
type Mark int

// The marks.
const (
	Fenced Mark = iota // every fence has this one
	NoRuns             // hmz starts no run in this fence
)

// Marks returns the marks of the policy's fence.
func (p Policy) Marks() []Mark {
	if p.NoRuns {
		return []Mark{Fenced, NoRuns}
	}
	return []Mark{Fenced}
}

// Folder returns the folder that stands for the mark on macOS. Seatbelt can only deny, so the
// mark is that a process may not look up this folder, which every Mac has and no work needs.
func (m Mark) Folder() string {
	if m == NoRuns {
		return "/private/var/empty"
	}
	return "/private/var/spool"
}
