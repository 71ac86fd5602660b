package engine

type prompting struct{}

func (p *plan) planPrompt() error { return nil }

func (r *run) preparePrompt() error { return nil }
