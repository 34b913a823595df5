package client

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/wire"
)

// Trace calls each with the spans of the conversation id, whose files lie in dir
// as they would in the CLI's home. It returns how many lines were cut or unknown.
// With no such files, the failure's kind is failure.NotFound. The adapter needs
// [plugin.CanTrace].
func (a *Adapter) Trace(ctx context.Context, dir, id string, each func(plugin.Span)) (skipped int, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.rpc.Trace(ctx, &wire.Logs{Dir: wire.Text(dir), Id: wire.Text(id)})
	for err == nil {
		var batch *wire.Spans
		batch, err = stream.Recv()
		for _, span := range batch.GetSpans() {
			each(decodeSpan(span))
		}
		skipped += int(batch.GetSkipped())
		if failed := batch.GetFailure().Err(); failed != nil {
			return skipped, failed
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return skipped, nil
	case ctx.Err() != nil:
		return skipped, context.Cause(ctx)
	}
	return skipped, a.broke(err)
}

func decodeSpan(span *wire.Span) plugin.Span {
	decoded := plugin.Span{
		Kind: plugin.SpanKind(span.GetKind()), Name: span.GetName(), Start: time.UnixMicro(span.GetStart()), End: time.UnixMicro(span.GetEnd()),
		Whose: span.GetWhose(), Text: span.GetText(), Failed: span.GetFailed(),
	}
	if usage := span.GetUsage(); usage != nil {
		decoded.Usage = new(decodeUsage(usage))
	}
	return decoded
}
