// Package stoppable lets a context end a long copy.
package stoppable

import (
	"context"
	"io"
)

// Reader returns a reader that fails, with the cause, once ctx has ended.
func Reader(ctx context.Context, r io.Reader) io.Reader { return reader{ctx, r} }

type reader struct {
	ctx  context.Context //nolint:containedctx // a reader lasts one copy
	from io.Reader
}

func (r reader) Read(data []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.from.Read(data)
}
