package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

func validateCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:     "validate [--strict] FILE...",
		Short:   "Check adapter files",
		Example: "  paddock validate --strict adapters/*.yaml",
		Args:    argumentsOfUse,
		RunE: func(_ *cobra.Command, files []string) (failed error) {
			for _, file := range files {
				adapter, err := adapters.Load(file, strict)
				if err != nil {
					fmt.Fprintln(os.Stderr, termtext.Block(err.Error()))
					failed = exitStatus(exitUsage)
					continue
				}
				for _, warning := range adapter.Warnings {
					fmt.Fprintln(os.Stderr, "warning:", termtext.Block(warning))
				}
				fmt.Printf("%s: ok\n", termtext.Block(file))
			}
			return failed
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "reject the short form, which has no id, description or provenance")
	return cmd
}

type replayOptions struct {
	exitCode int
	report   string
	explain  bool
}

func replayCommand() *cobra.Command {
	var opts replayOptions
	cmd := &cobra.Command{
		Use:     "replay [flags] ADAPTER STREAM.jsonl",
		Short:   "Turn a harness's saved output into events",
		Example: "  paddock logs --raw last | paddock replay ./my-agent.yaml -",
		Long: `Turn a harness's saved output into events, printed as JSON. "-" reads stdin.

Nothing is launched, so the adapter needs no approval. There is no diff either: a
run that would succeed on its diff alone replays as empty_result. The exit status
is that of a run with this result.`,
		Args: argumentsOfUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, dir, err := resolveAdapter(args[0], "")
			if err != nil {
				return err
			}
			adapter, err := adapters.Find(name, worktree.Around(cmd.Context(), dir))
			if err != nil {
				return invalid(err)
			}
			stream := os.Stdin
			if args[1] != "-" {
				if stream, err = os.Open(args[1]); err != nil {
					return invalid(err)
				}
			}
			defer stream.Close()
			return replay(adapter, stream, opts)
		},
	}
	cmd.Flags().IntVar(&opts.exitCode, "exit-code", 0, "the status `N` that the harness exited with")
	cmd.Flags().StringVar(&opts.report, "report", "", "also read the report `FILE` that the harness wrote at exit")
	cmd.Flags().BoolVar(&opts.explain, "explain", false, "list on stderr the lines that no rule matched, the paths that missed and the unused rules")
	return cmd
}

func replay(adapter *adapters.Adapter, stream io.Reader, opts replayOptions) error {
	report, err := readReport(adapter, opts.report)
	if err != nil {
		return invalid(err)
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	e := event.Event{Time: time.Now().UTC(), RunID: "replay"}
	var encodeErr error
	emit := func(source event.Source, body event.Body) {
		e.Seq, e.Source, e.Body = e.Seq+1, source, body
		line, err := e.MarshalJSON()
		if err != nil {
			encodeErr = err
		}
		_, _ = out.Write(append(line, '\n')) // Flush reports it
	}
	interpreter := adapter.Program().New(interpret.Options{Emit: emit, Explain: opts.explain})
	if _, err := io.Copy(interpreter, stream); err != nil {
		return invalid(err)
	}
	_ = interpreter.Close()
	if opts.report != "" {
		if err := interpreter.Report(report); err != nil {
			return invalid(errors.Join(fmt.Errorf("%s: %w", opts.report, err), out.Flush()))
		}
	}
	result := interpreter.Result(interpret.Ending{ExitCode: opts.exitCode, Now: e.Time})
	emit(event.FromPaddock, result)
	err = errors.Join(encodeErr, out.Flush())
	fmt.Fprint(os.Stderr, termtext.Block(interpreter.Explanation()))
	if err != nil || result.Status == event.Success {
		return err
	}
	return exitStatus(exitFailed)
}

func readReport(adapter *adapters.Adapter, file string) ([]byte, error) {
	if file == "" {
		return nil, nil
	}
	if !adapter.Program().ReadsReport() {
		return nil, errors.New("the adapter has no rules for a report: add spec.report, or leave out --report")
	}
	report, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer report.Close()
	return io.ReadAll(io.LimitReader(report, interpret.MaxReport+1))
}
