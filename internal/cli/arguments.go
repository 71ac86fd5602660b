package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// argumentWords are the placeholders in a command's Use, such as ADAPTER, [TASK] and RUN...
func argumentWords(cmd *cobra.Command) []string {
	return slices.DeleteFunc(strings.Fields(cmd.Use)[1:], func(word string) bool { return word == "[flags]" || strings.HasPrefix(word, "[--") })
}

// argumentsOfUse wants one argument for each placeholder that is not in brackets, and names the one that is missing or too many.
func argumentsOfUse(cmd *cobra.Command, args []string) error {
	words := argumentWords(cmd)
	switch {
	case len(args) < len(words) && !strings.HasPrefix(words[len(args)], "["):
		missing := strings.TrimSuffix(words[len(args)], "...")
		if missing == "RUN" {
			return fmt.Errorf("RUN is missing: give an id from `paddock ls`, or say `%s last`", cmd.CommandPath())
		}
		return fmt.Errorf("%s is missing: %s %s", missing, cmd.CommandPath(), strings.Join(words, " "))
	case len(args) > len(words) && !strings.HasSuffix(cmd.Use, "..."):
		return fmt.Errorf("%q is one argument too many: %s %s", args[len(words)], cmd.CommandPath(), strings.Join(words, " "))
	}
	return nil
}
