package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/cli/options"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

// addCompletion must be called after the last command is added. It reads the placeholders in each command's Use and
// each flag's help, so a new command or flag needs no code here.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	script, _, _ := root.Find([]string{"completion"})
	script.Example = "  source <(paddock completion bash)"
	// Without it a misspelt shell gets the help, on stdout, where it would be sourced.
	script.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	for _, shell := range script.Commands() {
		shell.Example = "  paddock completion " + shell.Name()
	}
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
			cmd.ValidArgsFunction = completeArgument
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if complete := completionOf(flag); complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // a command's own comes first
			}
		})
	})
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func completionOf(flag *pflag.Flag) cobra.CompletionFunc {
	if choices := options.Choices(flag); choices != nil {
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	switch placeholder, _ := pflag.UnquoteUsage(flag); placeholder {
	case "RUN":
		return completeRun
	case "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "ADAPTER":
		return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return completeAdapter(cmd, typed)
		}
	case "", "FILE", "CMD", "KEY=PATH", "SRC:DST[:ro|rw]": // a switch, or the shell's own file names
		return nil
	}
	return cobra.NoFileCompletions
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	words := argumentWords(cmd)
	word := ""
	if len(args) < len(words) {
		word = words[len(args)]
	} else if len(words) > 0 && strings.HasSuffix(words[len(words)-1], "...") {
		word = words[len(words)-1]
	}
	switch strings.Trim(word, "[].") {
	case "RUN":
		return completeRun(cmd, args, typed)
	case "ADAPTER":
		return completeAdapter(cmd, typed)
	case "FILE", "STREAM.jsonl":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completeRun reads the store itself: a plugin would first finish any crashed run, which takes too long for a key press.
func completeRun(cmd *cobra.Command, args []string, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	var runs []*runstore.Run
	if store, err := openStore(); err == nil {
		runs, _ = store.List()
	}
	offer := func(name string, run *runstore.Run) {
		if strings.HasPrefix(name, typed) && !slices.Contains(args, name) && (cmd.Name() != "cancel" || run.Active()) {
			found = append(found, cobra.CompletionWithDesc(name, termtext.Line(run.Adapter+": "+run.Title, 60)))
		}
	}
	for i, run := range runs {
		if i == 0 && run.Damage == nil {
			offer("last", run)
		}
		offer(run.ID, run)
	}
	return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func completeAdapter(cmd *cobra.Command, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	if request.IsPath(typed) || strings.HasPrefix(typed, ".") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	repo, _ := cmd.Flags().GetString("repo")
	workdir, _ := cmd.Flags().GetString("workdir")
	dir, _ := filepath.Abs(cmp.Or(workdir, repo))
	listed, _ := adapters.List(worktree.Around(cmd.Context(), dir))
	for _, adapter := range listed {
		if strings.HasPrefix(adapter.ID, typed) {
			found = append(found, cobra.CompletionWithDesc(adapter.ID, termtext.Line(adapter.Description, 60)))
		}
	}
	return found, cobra.ShellCompDirectiveNoFileComp
}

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
