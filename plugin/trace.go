package plugin

import (
	"context"
	"os"

	"go.opentelemetry.io/otel/propagation"
)

// fillTrace joins a request that names no trace to the span in ctx or, failing that, to this process's own parent.
func fillTrace(ctx context.Context, req *Request) {
	if req.Traceparent != "" {
		return
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	req.Traceparent, req.Tracestate = fields["traceparent"], fields["tracestate"]
	if req.Traceparent == "" {
		req.Traceparent, req.Tracestate = os.Getenv("TRACEPARENT"), os.Getenv("TRACESTATE")
	}
}
