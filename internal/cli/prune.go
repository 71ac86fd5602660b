package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/discover"
	"github.com/paddock-run/paddock/engine"
	"github.com/paddock-run/paddock/internal/cli/render"
)

func pruneCommand() *cobra.Command {
	var opts engine.PruneOptions
	var asJSON bool
	var runtime string
	age := 30 * 24 * time.Hour
	cmd := &cobra.Command{
		Use: "prune", Short: "Delete old runs, cached history and built images", Args: cobra.NoArgs,
		Long: `Delete what has not been used for a while: runs that have ended, whether or not you applied them;
checkouts and cached history that no other run needs; and images that were built from this state directory.

A run that is still going, an image that a container uses, and an image that was pulled all stay.`,
		Example: `  paddock prune --dry-run
  paddock prune --older-than 7d`,
		RunE: func(cmd *cobra.Command, _ []string) (printErr error) {
			e, err := openEngine()
			if err != nil {
				return err
			}
			defer e.Shutdown()
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			found := false
			opts.Cutoff = time.Now().Add(-age)
			opts.FindEngine = func() (container.Endpoint, error) { return discover.Find(runtime, os.Getenv) }
			opts.Report = func(pruned engine.Pruned) {
				if found = true; asJSON {
					printErr = cmp.Or(printErr, render.JSON(pruned))
				} else {
					fmt.Println(describePruned(pruned, opts.DryRun))
				}
			}
			if err = e.Prune(ctx, opts); err == nil && !found && !asJSON {
				fmt.Println("Nothing is old enough to remove. --older-than sets the age.")
			}
			return cmp.Or(err, printErr)
		},
	}
	cmd.Flags().Func("older-than", "remove what was last used more than `DURATION` ago, such as 7d, 12h or 0 (default 30d)", func(value string) (err error) {
		age, err = parseAge(value)
		return err
	})
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say what would be removed, and remove nothing")
	cmd.Flags().Func("runtime", "remove images from `NAME`: docker or podman (default: the engine that is found)", func(value string) error {
		if runtime = value; value != "docker" && value != "podman" {
			return errors.New("give docker or podman")
		}
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("runtime", cobra.FixedCompletions([]string{"docker", "podman"}, cobra.ShellCompDirectiveNoFileComp))
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func describePruned(pruned engine.Pruned, dryRun bool) string {
	verb := "removed"
	if pruned.Kept != "" {
		verb = "kept"
	} else if dryRun {
		verb = "would remove"
	}
	why := cmp.Or(pruned.Kept, "last used: "+units.HumanDuration(time.Since(pruned.LastUsed))+" ago")
	return fmt.Sprintf("%s %s %s (%s)", verb, pruned.Kind, pruned.Name, why)
}

var days = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)d$`)

func parseAge(value string) (time.Duration, error) {
	scale := time.Duration(1)
	if match := days.FindStringSubmatch(value); match != nil {
		value, scale = match[1]+"h", 24
	}
	age, err := time.ParseDuration(value)
	if err != nil || age < 0 {
		return 0, errors.New("give an age such as 7d, 12h or 30m, or 0 for everything")
	}
	return age * scale, nil
}
