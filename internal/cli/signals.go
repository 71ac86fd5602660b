package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/paddock-run/paddock/plugin"
)

// interruptible returns a context that Ctrl-C or SIGTERM ends. A second signal ends the process, whatever it is waiting for.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// stopOnSignal cancels the run at a first signal and kills it at a second, and tells notify. A third signal ends
// this process, and the plugin then saves the work by itself.
func stopOnSignal(client *plugin.Client, run string, notify func(killing bool), more ...os.Signal) (release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, append(more, os.Interrupt, syscall.SIGTERM)...)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, killing := range []bool{false, true} {
			select {
			case <-ctx.Done():
				return
			case <-signals:
			}
			stop := client.Cancel
			if killing {
				signal.Stop(signals)
				stop = client.Kill
			}
			notify(killing)
			go func() { _ = stop(ctx, run) }() // a plugin that does not answer must not keep the next signal waiting
		}
	}()
	return func() {
		signal.Stop(signals)
		cancel()
		<-done
	}
}
