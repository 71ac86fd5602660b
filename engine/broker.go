package engine

func (r *run) offerBroker() {}
