package engine

import (
	"context"

	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/netpolicy/names"
)

// serveSandbox returns the handler of the streams that init opens. Whatever it does not know, it hangs up on.
func (r *run) serveSandbox(ctx context.Context) func(link.Header, *link.Stream) {
	if r.onHost() {
		return func(link.Header, *link.Stream) {}
	}
	table := names.New(r.policy, r.Ask, r.reportEgress)
	return func(header link.Header, stream *link.Stream) {
		switch header.Kind {
		case link.KindQuery:
			answerQuery(table, stream)
		case link.KindConnection:
			if serve := r.services[header.Address]; serve != nil {
				serve(ctx, stream)
			} else if name, port, ok := table.Target(header.Address); ok {
				r.proxy.ServeDirect(ctx, stream, name, port)
			}
		}
	}
}

func answerQuery(table *names.Table, stream *link.Stream) {
	var query link.Query
	if stream.Receive(&query) == nil {
		reply, binding := table.Answer(query.Message)
		_ = stream.Send(link.Answer{Message: reply, Address: binding.Addr.String(), Ports: binding.Ports})
	}
}
