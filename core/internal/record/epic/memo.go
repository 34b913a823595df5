package epic

import (
	"os"
	"sync"
)

// A memo keeps what was worked out from the whole of a file, until that file changes. A server
// asks for the totals of a killed run again and again, and only all of its lines tell them.
type memo[T any] struct{ byPath sync.Map }

type memoEntry[T any] struct {
	size, modified int64
	value          T
}

// of returns what compute gives, which must depend only on the file at path.
func (m *memo[T]) of(path string, compute func() T) T {
	info, err := os.Stat(path)
	if err != nil {
		m.byPath.Delete(path)
		return compute()
	}
	now := memoEntry[T]{size: info.Size(), modified: info.ModTime().UnixNano()}
	stored, _ := m.byPath.Load(path)
	if kept, ok := stored.(memoEntry[T]); ok && kept.size == now.size && kept.modified == now.modified {
		return kept.value
	}
	now.value = compute()
	m.byPath.Store(path, now)
	return now.value
}
