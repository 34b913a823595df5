package link

import (
	"context"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/explain"
)

type explainCall machine.ExplainQuery

// Explain implements [machine.Machine].
func (m Machine) Explain(ctx context.Context, query machine.ExplainQuery) (findings []explain.Finding, err error) {
	err = m.ask(ctx, explainCall(query), &findings)
	return findings, err
}

func (c explainCall) serve(s *server, _ *conn) (any, error) {
	return s.local.Explain(s.ctx, machine.ExplainQuery(c))
}
