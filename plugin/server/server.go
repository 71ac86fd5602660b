// Package server is the body of `paddock plugin`. It translates calls and leaves the work to package engine.
package server

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/paddock-run/paddock/engine"
	"github.com/paddock-run/paddock/internal/wire"
)

// Serve returns when the host has closed the plugin or has died, and every run has its result.
func Serve(config engine.Config) {
	config.Stderr = os.Stderr // goplugin.Serve swaps it for a pipe that the client discards
	// A state directory that cannot be opened is told to each call, where the host will see it.
	s := &service{engine: sync.OnceValues(func() (*engine.Engine, error) { return open(config) })}
	shutDown := func() {
		if e, err := s.engine(); err == nil {
			e.Shutdown()
		}
	}
	// Caught, so that writing to a dead host's pipe does not end the plugin before its runs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, hostGone := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer hostGone()
	watchLifeline(hostGone)
	go engine.WarmUp()

	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: wire.Handshake,
		Plugins:         goplugin.PluginSet{wire.Name: &wire.Plugin{Service: s}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			server := grpc.NewServer(append(options, grpc.UnaryInterceptor(classifyUnary), grpc.StreamInterceptor(classifyStream))...)
			s.sweep.Go(func() {
				if e, err := s.engine(); err == nil {
					e.Tidy()
				}
			})
			context.AfterFunc(ctx, func() {
				shutDown()
				server.Stop() // which ends goplugin.Serve
			})
			return server
		},
	})
	shutDown()
	s.sweep.Wait()
}

func open(config engine.Config) (_ *engine.Engine, err error) {
	if text := os.Getenv(wire.MaxRunsVariable); text != "" {
		if config.MaxRuns, err = strconv.Atoi(text); err != nil || config.MaxRuns < 1 {
			return nil, fmt.Errorf("%s, or Options.MaxRuns, is %q: give a whole number above 0", wire.MaxRunsVariable, text)
		}
	}
	return engine.New(config)
}

// watchLifeline exists because go-plugin does not notice a dead host.
func watchLifeline(hostGone func()) {
	fd, err := strconv.Atoi(os.Getenv(wire.LifelineVariable))
	if err != nil {
		return
	}
	syscall.CloseOnExec(fd)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(uintptr(fd), "lifeline"))
		hostGone()
	}()
}

func classifyUnary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	answer, err := handle(ctx, req)
	return answer, wire.ToStatus(err)
}

func classifyStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return wire.ToStatus(handle(server, stream))
}
