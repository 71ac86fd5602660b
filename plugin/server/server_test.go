package server

import (
	"context"
	"net"
	"testing"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/paddock-run/paddock/engine"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	paddockpb "github.com/paddock-run/paddock/plugin/proto"
)

func TestAPanicInACallIsThatCallsError(t *testing.T) {
	server, listener := newServer(hclog.NewNullLogger(), nil), bufconn.Listen(1<<16)
	paddockpb.RegisterPaddockServer(server, &service{engine: func() (*engine.Engine, error) { panic("a bug") }})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient("passthrough:test", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	assert.NoError(t, err)
	defer conn.Close()
	client := paddockpb.NewPaddockClient(conn)

	_, unaryErr := client.RemoveRun(t.Context(), &paddockpb.RunRef{})
	stream, err := client.ListRuns(t.Context(), &paddockpb.RunQuery{})
	assert.NoError(t, err)
	_, streamErr := stream.Recv()
	// Not Unavailable, on which a client gives the plugin up.
	assert.Contains(t, unaryErr.Error(), "code = Unknown", "paddock has a bug")
	assert.Contains(t, streamErr.Error(), "code = Unknown", "paddock has a bug")
}
