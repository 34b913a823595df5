package remoteshell

import (
	"encoding/gob"
	"sync"
)

// A door is how a shim reaches its tether.
type door struct{ Address, Token string }

// A call is a shim's first message.
type call struct {
	Program, Dir string
	Args, Env    []string
}

// A frame is any later message, either way.
type frame struct {
	Kind   int
	Data   []byte
	Number int
	Path   string
}

const (
	input  = iota // empty at the end; the next waits for taken
	output        // the numbers of these three are their descriptors'
	errput
	taken
	signalled // with a Number
	report    // Data is for the file at Path
	exited    // with a Number
)

const welcome = "hmz shim\n"

type wire struct {
	*gob.Decoder
	mu  sync.Mutex
	out *gob.Encoder
}

// send drops a failure, which the reading side meets too.
func (w *wire) send(message any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.out.Encode(message)
}
