package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/cli/options"
	"github.com/paddock-run/paddock/internal/cli/render"
	"github.com/paddock-run/paddock/plugin"
)

func buildCommand(req *plugin.Request) *cobra.Command {
	cmd := &cobra.Command{
		Use: "build ADAPTER", Short: "Build or pull an adapter's image ahead of a run", Args: argumentsOfUse,
		Long: `Build or pull an adapter's image ahead of a run, with Docker or Podman.

A cluster builds nothing. --push puts the image, and paddock-init's, in the registry where a run with the same
--registry and --base-image looks for them.`,
		Example: `  paddock adapters build claude-code --base-image golang:1.26
  paddock adapters build claude-code --push --registry registry.example.com/team`,
		RunE: func(cmd *cobra.Command, args []string) error {
			req.Adapter = args[0]
			if _, err := applySettings(cmd, req); err != nil {
				return err
			}
			switch {
			case req.Push && req.Registry == "":
				return invalidf("--push needs a registry: give --registry, or set registry in your settings file")
			case !req.Push && cmd.Flags().Changed("registry"):
				return invalidf("nothing goes to --registry without --push: add that, or leave it out")
			case !req.Push && req.Runtime == options.Kubernetes:
				render.Complain("building with Docker or Podman; a cluster gets the image only with --push")
				req.Runtime = ""
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return withClient(func(client *plugin.Client) error {
				view := render.NewLiveView(os.Stdout, "", "")
				err := client.PrepareImage(ctx, *req, func(step *event.Progress) { _ = view.Print(event.Event{Body: step}) })
				view.Close(err == nil || ctx.Err() != nil)
				return err
			})
		},
	}
	flags := cmd.Flags()
	options.AddFlags(flags, req, options.Named("runtime", "image", "base-image", "offline-build", "registry"))
	cmd.Flag("runtime").Usage = "build with `NAME`: docker or podman (default: the engine that is found)"
	cmd.Flag("registry").Usage = "push to `HOST[/PATH]`, with your docker or podman login"
	flags.BoolVar(&req.Push, "push", false, "put the image, and paddock-init's, in the registry")
	addNoSettingsFlag(flags)
	return cmd
}
