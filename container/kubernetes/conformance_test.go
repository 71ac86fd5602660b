package kubernetes

import (
	"context"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Backend{
		Name: "kubernetes",
		Connect: func(ctx context.Context, endpoint container.Endpoint) (conformance.Engine, error) {
			return Connect(ctx, endpoint)
		},
	})
}
