package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/google/uuid"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/text/redact"
	"github.com/paddock-run/paddock/netpolicy"
)

const (
	defaultTimeout     = time.Hour
	defaultIdleTimeout = 20 * time.Minute
	defaultGrace       = 10 * time.Second
	defaultExitGrace   = time.Minute
	maxTaskBytes       = 8 << 20
	maxTitleRunes      = 120
	runtimeHost        = "host"
)

// plan is a request that has passed every check that needs no engine.
type plan struct {
	request.Request
	source   worktree.Source
	adapter  *Candidate
	auth     credential
	inputs   adapters.Inputs
	launch   *adapters.Launch
	brokered *brokering // nil if the harness holds its own credential
	rules    netpolicy.Config
	policy   *netpolicy.Policy
	mounts   []container.Mount
	declared container.Limits
	schema   *jsonschema.Schema  // nil if any answer will do
	version  *semver.Constraints // nil if any will do
	secrets  redact.Set
	notes    []string // warnings for the run to start with

	fingerprints map[fingerprint]bool // of the secrets

	askedImage     string        // the request's own, where Image may be the adapter's
	parent         *runstore.Run // nil unless this is a resume
	session        runstore.Session
	planned        runstore.Session // as it was stored when this was planned
	reopens        bool             // it works in the workspace that its parent left
	hasParentsTask bool             // which no harness had been given
	preflight      bool
	dry            bool   // it is only described
	shell          *Shell // nil if the harness is to run

	prompting
	tooling
	interacting
}

// plan writes nothing, so an invalid request leaves nothing behind.
func (e *Engine) plan(ctx context.Context, req request.Request) (*plan, error) {
	p := &plan{Request: req}
	p.Timeout = cmp.Or(p.Timeout, request.Duration(defaultTimeout))
	p.IdleTimeout = cmp.Or(p.IdleTimeout, request.Duration(defaultIdleTimeout))
	p.Grace = cmp.Or(p.Grace, request.Duration(defaultGrace))
	p.ExitGrace = min(cmp.Or(p.ExitGrace, request.Duration(defaultExitGrace)), max(p.IdleTimeout, 0))
	p.noteSecrets()
	for _, step := range []func() error{
		p.checkTask,
		p.checkValues,
		p.checkSetup,
		func() (err error) {
			if p.Resume != "" {
				return p.planResume(ctx, e)
			}
			p.source, err = worktree.Resolve(ctx, p.Repo, p.BaseRef, p.Workdir)
			return err
		},
		func() error { return p.chooseAdapter(e, cmp.Or(p.source.Repo, p.source.Workdir)) },
		p.checkPlace,
		p.checkFiles,
		p.planCluster,
		p.planMCP,
		p.planLaunch,
		p.planBudget,
		p.planEgress,
		p.planMounts,
		func() error { return p.checkExposure(e.config.StateDir) },
		p.planLimits,
		p.planOutput,
		p.planVersion,
	} {
		if err := step(); err != nil {
			return nil, p.refuse(err)
		}
	}
	return p, nil
}

func (p *plan) refuse(err error) error {
	class := request.ErrInvalid
	for _, closer := range []error{request.ErrNotApproved, request.ErrNotFound, request.ErrActive} {
		if errors.Is(err, closer) {
			class = closer
		}
	}
	return errclass.Mark(class, errors.New(p.secrets.Text(err.Error())))
}

func (p *plan) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

func (p *plan) onHost() bool { return p.Runtime == runtimeHost }

func (p *plan) checkTask() error {
	switch {
	case strings.TrimSpace(p.Task) == "":
		return errors.New("the task is empty: give it as an argument, or on stdin")
	case len(p.Task) > maxTaskBytes:
		return fmt.Errorf("the task is over %d MiB: put the bulk in a file and mount it", maxTaskBytes>>20)
	case p.Workdir != "" && (p.Repo != "" || p.BaseRef != ""):
		return errors.New("--workdir works on the files as they are: leave out --repo and --base-ref, or --workdir")
	}
	return nil
}

func (p *plan) checkValues() error {
	switch p.Runtime {
	case "", "docker", "podman", runtimeKubernetes, runtimeHost:
	default:
		return fmt.Errorf("there is no runtime %q: use docker, podman, kubernetes or host", p.Runtime)
	}
	for flag, value := range map[string]float64{
		"depth": float64(p.Depth), "max-turns": float64(p.MaxTurns), "max-cost": p.MaxCostUSD,
		"timeout": float64(p.Timeout), "idle-timeout": float64(p.IdleTimeout), "grace": float64(p.Grace), "exit-grace": float64(p.ExitGrace),
		"cpus": p.CPUs, "memory": float64(p.MemoryBytes), "pids": float64(p.Pids),
		"disk": float64(p.DiskBytes), "max-tokens": float64(p.MaxTokens), "ask-timeout": float64(p.AskTimeout),
	} {
		if value < 0 {
			return fmt.Errorf("--%s cannot be negative: leave it out for the default", flag)
		}
	}
	for _, path := range []string{p.Repo, p.Workdir, p.Caller.Home} {
		if path != "" && !filepath.IsAbs(path) {
			return fmt.Errorf("the path %q is relative: the plugin takes absolute paths", path)
		}
	}
	for name, value := range p.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fmt.Errorf("the variable %q cannot be set: a name is not empty and has no =, and nothing holds a NUL", name)
		}
	}
	return nil
}

func (p *plan) chooseAdapter(e *Engine, workspace string) error {
	adapter, err := adapters.Find(p.Adapter, workspace)
	if err != nil {
		return err
	}
	switch {
	case adapter.Spec.Requires == "code":
		return fmt.Errorf("adapter %s says `requires: code`, and paddock runs only adapters that are data", adapter.ID)
	case adapter.Spec.TelemetryGrade == "opaque" && !p.AllowOpaque:
		return fmt.Errorf("adapter %s is opaque, so its events cannot show what it does or spends: --allow-opaque runs it anyway", adapter.ID)
	}
	if p.adapter, err = e.candidate(adapter); err != nil {
		return err
	}
	return p.adapter.Check()
}

// checkPlace settles where the harness runs. The host is never a fallback.
func (p *plan) checkPlace() (err error) {
	if p.onHost() {
		return p.checkHost()
	}
	sandbox := p.adapter.Spec.Sandbox
	p.askedImage = p.Image
	if p.BaseImage != "" {
		if p.Image != "" || p.adapter.recipe == nil {
			return fmt.Errorf("--base-image needs an adapter that builds its image, and no --image: give an image that already holds %s with --image alone", p.adapter.ID)
		}
		p.adapter.recipe, err = p.adapter.recipe.OnBase(p.BaseImage)
		return err
	}
	if p.Image == "" && sandbox.Kind == "container" {
		if p.adapter.recipe != nil {
			return nil
		}
		p.Image = sandbox.Image
	}
	if p.Image == "" {
		return fmt.Errorf("adapter %s names no container image: give one with --image REF, or run with no isolation by --runtime host", p.adapter.ID)
	}
	p.Image, err = images.Normalize(p.Image)
	return err
}

func (p *plan) planLaunch() error {
	token, err := p.resumeToken()
	if err != nil {
		return err
	}
	if err := p.chooseCredential(); err != nil {
		return err
	}
	p.inputs = adapters.Inputs{
		Statement: p.Task, BaseRef: cmp.Or(p.BaseRef, "HEAD"), Root: workspacePath, SessionID: uuid.NewString(),
		ResumeToken: token, AuthMode: p.auth.mode, Provider: p.auth.provider, Credential: p.auth.value, Config: p.Config, OnHost: p.onHost(),
		MaxTurns: p.MaxTurns, MaxCostUSD: p.MaxCostUSD, WallClock: time.Duration(p.Timeout), ProviderTools: p.ProviderTools,
	}
	if err := errors.Join(p.planPrompt(), p.planInteraction()); err != nil {
		return err
	}
	if p.launch, err = p.adapter.Launch(p.inputs); err != nil {
		return err
	}
	return p.planBroker()
}

func (p *plan) record() runstore.Record {
	title, _, _ := strings.Cut(strings.TrimSpace(p.secrets.Text(p.Task)), "\n")
	record := runstore.Record{
		Adapter: p.adapter.ID, Title: fmt.Sprintf("%.*s", maxTitleRunes, strings.TrimSpace(title)), Labels: maps.Clone(p.Labels),
		Dir: cmp.Or(p.source.Workdir, p.source.Repo), Settings: p.settings(), Transient: p.preflight, KeyHash: runstore.HashKey(p.IdempotencyKey),
		SessionPaths: p.adapter.Spec.Resume.Paths, CredentialPaths: p.launch.CredentialPaths,
	}
	if p.parent != nil {
		record.Parent, record.Workspace = p.parent.ID, p.parent.Workspace
	}
	if p.launch.ReportPath != "" {
		record.Exclude = append(record.Exclude, p.launch.ReportPath)
	}
	for _, mount := range p.mounts {
		if below, ok := strings.CutPrefix(mount.Target, workspacePath+"/"); ok {
			record.Exclude = append(record.Exclude, below)
		}
	}
	return record
}

// configHash is the same for two runs exactly when their adapter and its knobs are.
func (p *plan) configHash() string {
	data, _ := json.Marshal([]any{string(p.adapter.Source), p.launch.Config, p.launch.AuthMode})
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data))
}
