package client

import (
	"bytes"
	"strings"
	"sync"
)

// A head keeps the first bytes written to it. It is safe for concurrent use.
type head struct {
	limit    int
	overflow func() // may be nil

	mu   sync.Mutex
	kept []byte
}

func (h *head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	room := h.limit - len(h.kept)
	h.kept = append(h.kept, data[:min(len(data), room)]...)
	if len(data) > room && h.overflow != nil {
		h.overflow()
	}
	return len(data), nil
}

func (h *head) bytes() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return bytes.Clone(h.kept)
}

// quote returns what was kept as the end of a message, or "".
func (h *head) quote() string {
	if said := strings.TrimSpace(string(h.bytes())); said != "" {
		return ": " + said
	}
	return ""
}
