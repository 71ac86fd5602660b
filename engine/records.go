package engine

import "github.com/paddock-run/paddock/engine/event"

func (r *run) addRecords(*event.Result) {}
