package engine

import "github.com/paddock-run/paddock/internal/report/tracing"

func (r *run) beginTrace() *tracing.Run {
	provider := r.engine.tracing
	if r.preflight || r.dry {
		provider = nil // which makes no spans
	}
	return provider.Begin(tracing.Subject{
		RunID: r.journal.ID, Kind: r.secrets.Text(r.adapter.ID), Ref: r.secrets.Text(r.launch.Config["model"]),
		Traceparent: r.Traceparent, Tracestate: r.Tracestate,
	})
}

func (r *run) traceVariables() map[string]string { return r.trace.Variables() }
