package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/plugin"
)

func addInteractionFlags(flags *pflag.FlagSet, req *plugin.Request) {
	flags.StringVar(&req.OnUnanswerable, "on-unanswerable", "", "what to do when the harness asks: `POLICY` is deny, abort or relay (default: the adapter's)")
	flags.StringVar(&req.Driver, "driver", "", "how an answer reaches the harness: `DRIVER` is hold-stream or park-resume (default: the adapter's)")
	flags.DurationVar((*time.Duration)(&req.MaxApprovalWait), "max-approval-wait", 0, "how long the harness's question stays open (default: the adapter's, or 5m)")
}
