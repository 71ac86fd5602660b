package engine

import "context"

type tooling struct{}

func (p *plan) planMCP() error { return nil }

func (r *run) prepareMCP(context.Context) error { return nil }

func (r *run) offerMCP() {}
