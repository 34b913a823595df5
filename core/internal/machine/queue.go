package machine

import (
	"context"
	"runtime"
	"sync"
)

// starting has a value for each fenced process that is being started and planned. Both take one thread at a time: the
// kernel copies hmz's page tables under a lock, and the sweeper has a mutex. Hundreds of starts that waited at those
// could not be stopped, and would hold up hmz's own git.
var starting = make(chan struct{}, max(4, runtime.GOMAXPROCS(0)))

// awaitStart waits until a fenced command may start, or ctx ends. leave lets the next one start, and may be called twice.
// hmz's own git does not wait, since it has a time limit.
func awaitStart(ctx context.Context, command *Command) (leave func(), err error) {
	if !command.isFenced() || command.Layout != nil && command.Layout.Git != nil {
		return func() {}, nil
	}
	select {
	case starting <- struct{}{}:
		return sync.OnceFunc(func() { <-starting }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Command) isFenced() bool { return c.Fence != nil || c.Layout != nil || len(c.Grafts) > 0 }
