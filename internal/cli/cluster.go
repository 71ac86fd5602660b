package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/internal/cli/settings"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/plugin"
)

const runtimeCluster = "kubernetes"

func addFilesFlag(flags *pflag.FlagSet, req *plugin.Request) {
	flags.Func("files", "say `HOW` the engine gets this machine's files: shared or copied (default: paddock finds out)", parseInto(&req.Files, settings.ParseFiles))
}

func addRegistryFlag(flags *pflag.FlagSet, req *plugin.Request, usage string) {
	flags.Func("registry", usage, parseInto(&req.Registry, settings.ParseRegistry))
}

func addClusterFlags(flags *pflag.FlagSet, req *plugin.Request) {
	addRegistryFlag(flags, req, "have a cluster pull the images that were pushed to `HOST[/PATH]`")
	for _, option := range settings.ClusterOptions {
		flags.Func(option.Flag, option.Usage, func(value string) error { return option.Set(&req.Kubernetes, value) })
	}
}

// checkClusterFlags keeps a run that was meant for a cluster, in gVisor perhaps, from quietly starting here.
func checkClusterFlags(flags *pflag.FlagSet, runtime string) error {
	for _, option := range settings.ClusterOptions {
		if runtime != runtimeCluster && flags.Changed(option.Flag) {
			return errclass.Mark(plugin.ErrInvalid, fmt.Errorf("--%s is for a cluster: add --runtime kubernetes, or leave it out", option.Flag))
		}
	}
	return nil
}
