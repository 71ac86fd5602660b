package engine

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/engine/event"
)

// stateIsFull is asked before a run frees anything.
func (e *Engine) stateIsFull() bool {
	var stat syscall.Statfs_t
	return syscall.Statfs(e.config.StateDir, &stat) == nil && stat.Blocks > 0 && stat.Bavail*uint64(stat.Bsize) < ballastBytes
}

// blameFullDisk gives the true reason to a failure that is only a symptom.
func blameFullDisk(result *event.Result, wasFull bool) {
	ownWrite := slices.Contains([]event.Reason{event.ReasonWorkspace, event.ReasonSandbox, event.ReasonDiff}, result.Reason)
	anyWrite := ownWrite || isVague(result.Reason) || result.Reason == event.ReasonSetup || result.Reason == event.ReasonImage
	refused := strings.Contains(strings.ToLower(result.Detail), syscall.ENOSPC.Error()) // as text, since git may be the one to say it
	if result.Status == event.Failure && (wasFull && anyWrite || refused && ownWrite) {
		failed(event.ReasonDisk, errors.New(strings.TrimSpace("the disk is full: make room, or set PADDOCK_HOME. "+result.Detail))).apply(result)
	}
}
