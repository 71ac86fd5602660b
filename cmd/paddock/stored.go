package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/termtext"
	"github.com/paddock-run/paddock/plugin"
)

// storedCommands are those that work on runs already made.
func storedCommands() []*cobra.Command {
	var asJSON, raw, report, entries bool
	withJSON := func(cmd *cobra.Command) *cobra.Command {
		cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, one object a line")
		return cmd
	}
	logsCommand := withJSON(onRun("logs", "Print a run's events, and follow it to its end", func(ctx context.Context, client *plugin.Client, run string) error {
		if raw {
			return printArtifact(ctx, client, run, "raw")
		}
		return logs(ctx, client, run, asJSON)
	}))
	logsCommand.Flags().BoolVar(&raw, "raw", false, "print the harness's own output, with secrets masked")
	logsCommand.MarkFlagsMutuallyExclusive("raw", "json")
	showCommand := withJSON(onRun("show", "Say how a run ended", func(ctx context.Context, client *plugin.Client, run string) error {
		switch {
		case report:
			return printArtifact(ctx, client, run, "report")
		case entries:
			return printArtifact(ctx, client, run, "transcript")
		}
		return show(ctx, client, run, asJSON)
	}))
	showCommand.Flags().BoolVar(&report, "report", false, "print the harness's summary and the run's counters, as JSON")
	showCommand.Flags().BoolVar(&entries, "transcript", false, "print the messages, tool calls and approvals, as JSON")
	showCommand.MarkFlagsMutuallyExclusive("report", "transcript", "json")
	var labels map[string]string
	listCommand := withJSON(&cobra.Command{
		Use: "ls", Short: "List runs, newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withClient(func(client *plugin.Client) error { return list(cmd.Context(), client, labels, asJSON) })
		},
	})
	listCommand.Flags().Func("label", "list only runs labelled `KEY=VALUE`", pairInto(&labels, "="))
	return []*cobra.Command{
		listCommand,
		showCommand,
		logsCommand,
		onRun("diff", "Print a run's diff, for git apply", func(ctx context.Context, client *plugin.Client, run string) error {
			return printArtifact(ctx, client, run, "diff")
		}),
		onRun("cancel", "Stop a run, keeping its work", func(ctx context.Context, client *plugin.Client, run string) error {
			return client.Cancel(ctx, run)
		}),
		onRun("rm", "Delete a run, with its diff and checkout", func(ctx context.Context, client *plugin.Client, run string) error {
			return client.Remove(ctx, run)
		}),
	}
}

func onRun(name, short string, act func(context.Context, *plugin.Client, string) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " RUN",
		Short: short,
		Long:  short + ".\n\nRUN is an id, a unique prefix of one, or \"last\".",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withClient(func(client *plugin.Client) error { return act(cmd.Context(), client, args[0]) })
		},
	}
}

func list(ctx context.Context, client *plugin.Client, labels map[string]string, asJSON bool) error {
	runs, err := client.List(ctx, labels)
	if err != nil {
		return err
	}
	if asJSON {
		return printLines(runs...)
	}
	table := newTable("RUN\tADAPTER\tSTATUS\tSTARTED\tTASK")
	for _, run := range runs {
		status := "running"
		if run.Result != nil {
			status = string(run.Result.Status) + aside(termtext.Line(string(run.Result.Reason), 20))
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s ago\t%s\n", run.ID, run.Adapter, status, units.HumanDuration(time.Since(run.Created)), termtext.Line(run.Title, 60))
	}
	return table.Flush()
}

func newTable(heading string) *tabwriter.Writer {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, heading)
	return table
}

func printLines[T any](values ...T) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	_, err := os.Stdout.Write(termtext.JSON(lines.Bytes()))
	return err
}

func show(ctx context.Context, client *plugin.Client, name string, asJSON bool) error {
	run, err := client.Get(ctx, name)
	if err != nil {
		return err
	}
	if asJSON {
		return printLines(run)
	}
	t := &transcript{out: os.Stdout}
	t.entry("run", fmt.Sprintf("%s, %s, started %s", run.ID, run.Adapter, run.Created.Local().Format(time.DateTime)))
	t.entry("task", run.Title)
	if run.Result == nil {
		t.entry("result", "none yet: paddock logs "+run.ID)
		return t.err
	}
	t.summary(run.ID, run.Result)
	return t.err
}

func logs(ctx context.Context, client *plugin.Client, run string, asJSON bool) error {
	out := printer(printJSON)
	if !asJSON {
		out = (&transcript{out: os.Stdout, launched: true}).print
	}
	return printAll(client.Events(ctx, run, 1), out)
}

func printAll(events func(func(event.Event, error) bool), out printer) error {
	for e, err := range events {
		if err == nil {
			err = out(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// printArtifact is byte for byte in a pipe. On a terminal the harness's escapes are shown, not obeyed.
func printArtifact(ctx context.Context, client *plugin.Client, run, ref string) error {
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		return client.Artifact(ctx, run, ref, os.Stdout)
	}
	r, w := io.Pipe()
	go func() { _ = w.CloseWithError(client.Artifact(ctx, run, ref, w)) }()
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		fmt.Print(termtext.Block(line))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
