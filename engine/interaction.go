package engine

type interacting struct{}

func (p *plan) planInteraction() error { return nil }
