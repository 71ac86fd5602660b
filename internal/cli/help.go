package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/internal/cli/options"
	"github.com/paddock-run/paddock/plugin"
)

// addRequestFlags gives cmd a flag for every option, and a help that lists them in groups.
func addRequestFlags(cmd *cobra.Command, req *plugin.Request) {
	options.AddFlags(cmd.Flags(), req, options.Every)
	addNoSettingsFlag(cmd.Flags())
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for _, group := range flagGroups(cmd) {
			text += fmt.Sprintf("\n%s:\n%s", group.Name(), group.FlagUsages())
		}
		_, err := fmt.Fprint(cmd.OutOrStderr(), text)
		return err
	})
}

// flagGroups sorts the flags of cmd into the table's groups. The command's own flags end the first group.
func flagGroups(cmd *cobra.Command) (groups []*pflag.FlagSet) {
	groupOf := map[string]int{}
	for i, group := range options.Groups(&plugin.Request{}) {
		groups = append(groups, pflag.NewFlagSet(group.Title, pflag.ContinueOnError))
		groups[i].SortFlags = false
		for _, o := range group.Options {
			groupOf[o.Flag] = i
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { groups[groupOf[flag.Name]].AddFlag(flag) })
	return groups
}
