package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// An example has to show its own command, and a line of it that starts with paddock may use only flags that exist.
func TestEveryCommandHasAnExample(t *testing.T) {
	root := rootCommand("")
	eachCommand(root, func(cmd *cobra.Command) {
		if !cmd.Hidden && (cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath())) {
			t.Errorf("%s needs a Short, and an Example that shows it", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			line, _, _ = strings.Cut(line, " | ")
			line, _, _ = strings.Cut(line, " -- ")
			words := strings.Fields(line)
			if len(words) == 0 || words[0] != "paddock" {
				continue
			}
			shown, args, err := root.Find(words[1:])
			if err != nil {
				t.Errorf("%q: %v", line, err)
			}
			for _, arg := range args {
				if name, isFlag := strings.CutPrefix(arg, "--"); isFlag && shown.Flag(name) == nil {
					t.Errorf("%q: %s has no %s", line, shown.CommandPath(), arg)
				}
			}
		}
	})
}
