// Package server is the body of `paddock plugin`. It translates calls and leaves the work to package engine.
package server

import (
	"cmp"
	"context"
	"errors"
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
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/plugin/internal/wire"
)

// Serve returns when the host has closed the plugin or has died, and every run has its result.
func Serve(config engine.Config) {
	config.Stderr = os.Stderr // goplugin.Serve swaps it for a pipe that the client discards
	// A state directory that cannot be opened is told to each call, where the host will see it.
	s := &service{engine: sync.OnceValues(func() (*engine.Engine, error) { return open(config) })}
	// Caught, so that writing to a dead host's pipe does not end the plugin before its runs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	lifeline, hostGone := context.WithCancelCause(context.Background())
	defer hostGone(nil)
	watchLifeline(hostGone)
	ctx, stop := signal.NotifyContext(lifeline, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	go panics.Handle(engine.WarmUp, nil)()

	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: wire.Handshake,
		Plugins:         goplugin.PluginSet{wire.Name: &wire.Plugin{Service: s}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			server := newServer(options)
			s.sweep.Go(panics.Handle(func() { s.ifOpen((*engine.Engine).Tidy) }, nil))
			context.AfterFunc(ctx, panics.Handle(func() {
				defer server.Stop() // which ends goplugin.Serve
				cause := cmp.Or(context.Cause(lifeline), errSignalled)
				s.ifOpen(func(e *engine.Engine) { e.HostLost(cause) })
			}, nil))
			return server
		},
	})
	s.ifOpen((*engine.Engine).Shutdown)
	s.sweep.Wait()
}

// Why the runs end, when no caller asked for it.
var (
	errHostGone  = errors.New("the program that started the run exited before the run had ended")
	errSignalled = errors.New("the plugin got SIGTERM or SIGHUP before the run had ended")
)

func (s *service) ifOpen(use func(*engine.Engine)) {
	if e, err := s.engine(); err == nil {
		use(e)
	}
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
func watchLifeline(hostGone func(error)) {
	fd, err := strconv.Atoi(os.Getenv(wire.LifelineVariable))
	if err != nil {
		return
	}
	syscall.CloseOnExec(fd)
	go panics.Handle(func() {
		_, _ = io.Copy(io.Discard, os.NewFile(uintptr(fd), "lifeline"))
		hostGone(errHostGone)
	}, nil)()
}

// newServer gives each call's error its gRPC code. A panic is an error of that call alone.
func newServer(options []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options, grpc.UnaryInterceptor(classifyUnary), grpc.StreamInterceptor(classifyStream))...)
}

func classifyUnary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (answer any, err error) {
	err = panics.Catch(func() error {
		answer, err = handle(ctx, req)
		return err
	})
	return answer, wire.ToStatus(err)
}

func classifyStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return wire.ToStatus(panics.Catch(func() error { return handle(server, stream) }))
}
