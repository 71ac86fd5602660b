package task

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/internal/verdict"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

const maxReportBytes = 8 << 20

// End is how a harness ended.
type End struct {
	harness *harness
	ending
	stopped *verdict.Outcome // set if it did not end of its own accord
}

// ReadReport takes the usage from the file that the harness wrote at exit, and so comes before the diff, which must not hold that file.
func (e *End) ReadReport(collect.Checkout) {
	h := e.harness
	h.readReport()
	if h.plan.Options.MaxCostUSD > 0 && !h.isMetered() && h.interpreter.Usage().CostUSD == nil {
		h.events.Warn("the harness reported no cost, so paddock could not hold it to --max-cost")
	}
}

// Facts are what the harness claims of its work, and what is known against that.
func (e *End) Facts(work collect.Work) verdict.Facts {
	h := e.harness
	claim := h.interpreter.Result(interpret.Ending{
		ExitCode: e.Code, HasDiff: work.Changes != nil && work.Changes.Files > 0, MediaExists: h.mediaExists, Now: time.Now(),
	})
	claim.SessionID = cmp.Or(claim.SessionID, h.launch.Rendered.SessionID)
	claim.StderrTail, claim.PeakMemoryBytes = e.stderr, e.PeakMemoryBytes
	if e.Lost != nil {
		claim.ExitCode = nil
	}
	return verdict.Facts{Claim: *claim, Stopped: e.stopped, OverBudget: h.overBudget(), Failure: e.Lost, LimitsHit: e.LimitsHit, Demands: h.plan.Demands}
}

// readReport gives the interpreter the file that the harness wrote at exit. A bad one only means no usage.
func (h *harness) readReport() {
	if h.plan.Launch.ReportPath == "" {
		return
	}
	err := safefs.InRoot(h.task.dirs.Root, func(root *os.Root) error {
		data, err := safefs.ReadFile(root, h.plan.Launch.ReportPath, maxReportBytes)
		if err != nil {
			return err
		}
		return h.interpreter.Report(data)
	})
	switch {
	case err == nil, h.isMetered(): // the wire has told the usage
	case errors.Is(err, fs.ErrNotExist):
		h.events.Warn("the harness wrote no report, so its usage may be incomplete")
	default:
		h.events.Warn("the harness's report was not read, so its usage may be incomplete: %v", err)
	}
	if err := h.task.removeReport(); err != nil {
		h.events.Warn("removing the report: %v", err)
	}
}

func (h *harness) mediaExists(name string) bool {
	name = strings.TrimPrefix(path.Clean(name), h.launch.Inputs.Root+"/")
	return safefs.InRoot(h.task.dirs.Root, func(root *os.Root) error {
		file, _, err := safefs.Open(root, name)
		if err != nil {
			return err
		}
		return file.Close()
	}) == nil
}

func (t *Task) removeReport() error {
	if t.plan.Launch.ReportPath == "" {
		return nil
	}
	return safefs.RemoveAll(filepath.Join(t.dirs.Root, t.plan.Launch.ReportPath))
}
