package engine

func (r *run) traceVariables() map[string]string { return nil }
