package engine

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestWorkComesBackFromBoundAndMirroredFiles(t *testing.T) {
	for _, files := range []string{plan.FilesShared, plan.FilesCopied} {
		t.Run(files, func(t *testing.T) {
			u := newRig(t, "")
			run := u.run(`echo work >work.txt; rm README.md; finish done`, func(req *request.Request) { req.Files = files }).want(event.Success, "")
			assert.Contains(t, run.diff(), "+work", "deleted file")
			assert.Equal(t, strings.Contains(run.String(), "copying the files"), files == plan.FilesCopied, "copied")
		})
	}
}
