package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-run/paddock/internal/cli/doctor"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/text/termtext"
	"github.com/paddock-run/paddock/plugin"
)

func doctorCommand() *cobra.Command {
	var req plugin.Request
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run a sandbox, and say how to mend it",
		Long: `Run a small task in a real container, and report on the engine, the limits, file ownership, egress and
each bundled adapter's credential. It needs no registry, key or network, and keeps no run.

With --runtime kubernetes it checks your rights in the namespace, and the task runs in a pod. That needs
--registry, to which ` + "`paddock adapters build --push echo`" + ` has pushed, or else --init-image.

Each fault comes with its fix, which doctor never applies. The exit status is 1 if there is a fault.`,
		Example: `  paddock doctor
  paddock doctor --runtime podman --json
  paddock doctor --runtime kubernetes --namespace agents --registry registry.example.com/team`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !slices.Contains([]string{"", "docker", "podman", runtimeCluster}, req.Runtime) {
				return errclass.Mark(plugin.ErrInvalid, fmt.Errorf("doctor examines a container engine, and %q is none: use --runtime docker, podman or kubernetes", req.Runtime))
			}
			var options doctor.Options
			if options.Config, err = engineConfig(); err != nil {
				return err
			}
			if options.Program, err = os.Executable(); err != nil {
				return err
			}
			return examine(cmd, &req, options, asJSON)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&req.Runtime, "runtime", "", "examine this `ENGINE`: docker, podman or kubernetes (default: the one a run would use)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, one finding a line")
	addNoSettingsFlag(cmd.Flags())
	addFilesFlag(cmd.Flags(), &req)
	addClusterFlags(cmd.Flags(), &req)
	return cmd
}

func examine(cmd *cobra.Command, req *plugin.Request, options doctor.Options, asJSON bool) (err error) {
	// The plugin would send this run's spans to the user's collector.
	if err := os.Setenv("OTEL_SDK_DISABLED", "true"); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	faults := 0
	report := func(finding doctor.Finding) {
		if finding.Status == doctor.Fault {
			faults++
		}
		switch err = cmp.Or(err, ctx.Err()); {
		case err != nil: // what fails after an interrupt is no fault of the machine
		case asJSON:
			err = printLines(finding)
		default:
			_, err = fmt.Print(describeFinding(finding))
		}
	}
	judgeSettings(cmd, req, report)
	if err := checkClusterFlags(cmd.Flags(), req.Runtime); err != nil {
		return err
	}
	options.Runtime, options.Files, options.Registry, options.Kubernetes = req.Runtime, req.Files, req.Registry, req.Kubernetes
	doctor.Examine(ctx, options, report)
	if err == nil && !asJSON {
		_, err = fmt.Printf("\n%s\n", cmp.Or(map[int]string{0: "No faults.", 1: "1 fault."}[faults], fmt.Sprint(faults, " faults.")))
	}
	if ctx.Err() != nil || err == nil && faults > 0 {
		return exitStatus(exitFailed)
	}
	return err
}

// judgeSettings gives req the defaults of a run started here. Examine reports a bad state directory itself.
func judgeSettings(cmd *cobra.Command, req *plugin.Request, report func(doctor.Finding)) {
	switch _, err := applyFiles(cmd, req); {
	case errors.Is(err, plugin.ErrNotApproved):
		report(doctor.Finding{Name: "settings", Status: doctor.Note, Detail: err.Error()})
	case errors.Is(err, plugin.ErrInvalid):
		report(doctor.Finding{Name: "settings", Status: doctor.Fault, Detail: err.Error()})
	}
}

// describeFinding puts each command on a line of its own, with no prompt, so that it can be pasted.
func describeFinding(f doctor.Finding) string {
	const margin = "\n         "
	status := string(f.Status)
	if f.Status == doctor.Fault {
		status = "FAULT"
	}
	text := fmt.Sprintf("%-8s %-12s %s", status, f.Name, strings.ReplaceAll(f.Detail, "\n", margin))
	if len(f.Commands) > 0 {
		text += margin + "To fix it:" + margin + "    " + strings.Join(f.Commands, margin+"    ")
	}
	if f.Advice != "" {
		text += margin + f.Advice
	}
	return termtext.Block(text) + "\n"
}
