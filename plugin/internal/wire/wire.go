// Package wire is what the plugin's client and server agree on besides the proto.
package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	paddockpb "github.com/paddock-run/paddock/plugin/proto"
)

const (
	// Name is the plugin's key in go-plugin's set.
	Name = "paddock"
	// LifelineVariable names a descriptor of the plugin. When reading it ends, the host has died.
	LifelineVariable = "PADDOCK_LIFELINE_FD"
	// MaxRunsVariable caps the runs that one plugin has going.
	MaxRunsVariable = "PADDOCK_MAX_RUNS"
	// LogVariable names the least level that is logged.
	LogVariable = "PADDOCK_LOG"
)

// LogLevel reads [LogVariable]. The level is off if the variable is empty or wrong.
func LogLevel() (hclog.Level, error) {
	text := cmp.Or(os.Getenv(LogVariable), "off")
	if level := hclog.LevelFromString(text); level != hclog.NoLevel {
		return level, nil
	}
	return hclog.Off, fmt.Errorf("%s is %q: give trace, debug, info, warn, error or off", LogVariable, text)
}

// Handshake keeps a host and a plugin that cannot work together apart.
var Handshake = goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "PADDOCK_PLUGIN", MagicCookieValue: "harness"}

// Plugin is go-plugin's handle on the service. A host leaves Service nil.
type Plugin struct {
	goplugin.NetRPCUnsupportedPlugin
	Service paddockpb.PaddockServer
}

// GRPCServer implements [goplugin.GRPCPlugin].
func (p *Plugin) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	if p.Service == nil {
		return errors.New("no service to register")
	}
	paddockpb.RegisterPaddockServer(server, p.Service)
	return nil
}

// GRPCClient implements [goplugin.GRPCPlugin].
func (*Plugin) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return paddockpb.NewPaddockClient(conn), nil
}
