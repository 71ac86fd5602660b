package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock-run/paddock/internal/cli/settings"
	"github.com/paddock-run/paddock/plugin"
)

// addRequestFlags has one flag for each thing that a request can say.
func addRequestFlags(flags *pflag.FlagSet, req *plugin.Request) {
	flags.SortFlags = false
	flags.Func("config", "set one of the adapter's knobs, as `KEY=VALUE`", pairInto(&req.Config, "="))
	flags.Func("label", "label the run with `KEY=VALUE`", pairInto(&req.Labels, "="))
	flags.StringVar(&req.IdempotencyKey, "idempotency-key", "", "follow the run that has `KEY`, if there is one, instead of starting another")
	addNoSettingsFlag(flags)
	addPromptFlags(flags, req)
	addMCPFlags(flags, req)
	addInteractionFlags(flags, req)

	flags.StringVar(&req.Repo, "repo", "", "work on the repository around `DIR` (default: the current directory)")
	flags.StringVar(&req.BaseRef, "base-ref", "", "check out `REF` (default HEAD)")
	flags.Func("depth", "show the harness `N` commits of history (default 50)", countInto(&req.Depth))
	flags.StringVar(&req.Workdir, "workdir", "", "edit `DIR` in place, instead of a private checkout")
	flags.StringVar(&req.Resume, "resume", "", "go on with the conversation and the files of `RUN`")

	addImageFlags(flags, req, "run on `NAME`: docker, podman, kubernetes or host (default: the engine that is found)")
	addFilesFlag(flags, req)
	flags.StringArrayVar(&req.Setup, "setup", nil, "run the shell command `CMD` in the sandbox before the harness")
	flags.StringVar(&req.OCIRuntime, "oci-runtime", "", "use the engine's OCI runtime `NAME`, such as runsc or kata")
	flags.Func("mount", "mount `SRC:DST[:ro|rw]`, read-only unless it says rw", func(value string) error {
		mount, err := parseMount(value)
		req.Mounts = append(req.Mounts, mount)
		return err
	})
	flags.BoolVar(&req.AllowUnsafeMounts, "allow-unsafe-mounts", false, "let a mount expose the engine's socket, the root, your home or paddock's state")
	flags.Func("env", "set `KEY=VALUE` for the harness; KEY alone takes your own value", func(value string) error {
		if own, ok := os.LookupEnv(value); ok {
			value += "=" + own
		} else if !strings.Contains(value, "=") {
			return errors.New("you have no such variable: export it, or give KEY=VALUE")
		}
		return pairInto(&req.Env, "=")(value)
	})

	addRuleFlags(flags, req)
	flags.Func("forward", "offer a service on the sandbox's localhost, as `PORT:HOST:PORT`", func(value string) error {
		forward, err := settings.ParseForward(value)
		req.Forwards = append(req.Forwards, forward)
		return err
	})
	flags.Func("ca-file", "also trust the PEM certificates in `FILE`, at the broker and in the sandbox", func(path string) error {
		text, err := readText(path)
		req.CACerts += text + "\n"
		return err
	})
	flags.BoolVar(&req.Ask, "ask", false, "ask about a host that is not allowed, while its connection waits")
	flags.Func("ask-timeout", "refuse a host after `DURATION` with no answer (default 2m)", durationInto(&req.AskTimeout))

	flags.Func("cpus", "limit the sandbox to `N` CPUs", amountInto(&req.CPUs))
	flags.Func("memory", "limit the sandbox's memory to `SIZE`, such as 2g (default 4g)", sizeInto(&req.MemoryBytes))
	flags.Func("disk", "stop when the run's files have grown by `SIZE`", sizeInto(&req.DiskBytes))
	flags.Func("pids", "limit the sandbox to `N` processes and threads (default 4096)", countInto(&req.Pids))
	flags.BoolVar(&req.AllowUnenforcedLimits, "allow-unenforced-limits", false, "warn, and run, where the kernel does not apply a limit")

	flags.Func("max-turns", "stop after `N` replies of the model", countInto(&req.MaxTurns))
	flags.Func("max-cost", "stop after spending `USD`", amountInto(&req.MaxCostUSD))
	flags.Func("max-tokens", "stop after `N` tokens, of every kind together", countInto(&req.MaxTokens))
	flags.Func("timeout", "stop `DURATION` after launch (default 1h)", durationInto(&req.Timeout))
	flags.Func("idle-timeout", "stop after `DURATION` with no output (default 20m)", durationInto(&req.IdleTimeout))
	flags.Func("grace", "wait `DURATION` between the stop signal and the kill (default 10s)", durationInto(&req.Grace))
	flags.Func("exit-grace", "end a harness that still runs `DURATION` after its answer (default 1m)", durationInto(&req.ExitGrace))

	flags.StringVar(&req.Auth, "auth", "", "log in by `MODE`: api_key or subscription (default: api_key if a key is set)")
	flags.StringVar(&req.CredentialEnv, "credential-env", "", "take the key or login token from your variable `NAME`")
	flags.BoolVar(&req.NoBroker, "no-broker", false, "give the harness the API key itself, and trust its word on what it spends")
	flags.BoolVar(&req.ProviderTools, "provider-tools", false, "let the provider search, fetch and call other hosts for the harness, past the allowlist")
	flags.Func("prices", "price models as the JSON in `FILE` says", func(path string) error { return readPrices(path, &req.Prices) })

	flags.StringVar(&req.VersionConstraint, "version-constraint", "", "refuse a harness whose version is outside `RANGE`, such as '>=2.1'")
	flags.BoolVar(&req.NoRawLog, "no-raw-log", false, "do not keep the harness's raw output")
	flags.BoolVar(&req.AllowOpaque, "allow-opaque", false, "run an adapter whose telemetry_grade is opaque")
	flags.BoolVar(&req.RequireDiff, "require-diff", false, "fail a run that changes no file")
	flags.Func("output-schema", "fail a run whose answer does not fit the JSON Schema in `FILE`", func(path string) error {
		text, err := readText(path)
		req.OutputSchema = []byte(text)
		return err
	})

	addClusterFlags(flags, req)
}

func addRuleFlags(flags *pflag.FlagSet, req *plugin.Request) {
	flags.StringArrayVar(&req.Allow, "allow", nil, "let the harness reach `RULE`: example.com, *.example.com, example.com:8443")
	flags.Func("add-host", "resolve a name as `NAME:IP` says, and trust that address", pairInto(&req.AddHosts, ":"))
	flags.BoolVar(&req.AllowPrivate, "allow-private", false, "let allowed names lead to private and loopback addresses")
}

func addImageFlags(flags *pflag.FlagSet, req *plugin.Request, runtimeUsage string) {
	flags.StringVar(&req.Runtime, "runtime", "", runtimeUsage)
	flags.StringVar(&req.Image, "image", "", "use the image `REF` instead of the adapter's")
	flags.StringVar(&req.BaseImage, "base-image", "", "build the harness on top of your image `REF`, which has your toolchain")
	flags.BoolVar(&req.OfflineBuild, "offline-build", false, "give the image's build steps no network")
}
