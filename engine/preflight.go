package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/link"
)

var versionPattern = regexp.MustCompile(`\d+\.\d+(\.\d+)?(-[0-9A-Za-z]+(\.[0-9A-Za-z]+)*)?`)

// Preflight makes the sandbox that a request would get, checks it, and removes it. It launches no task and stores nothing.
func (e *Engine) Preflight(ctx context.Context, req request.Request) ([]request.Check, error) {
	req.Task, req.IdempotencyKey = cmp.Or(req.Task, "preflight"), ""
	p, err := e.plan(ctx, req)
	if err != nil {
		return nil, err
	}
	p.preflight = true
	r, err := e.begin(ctx, p)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { r.stop(cancelled) })()
	<-r.ended
	for i := range r.checks {
		r.secrets.Value(&r.checks[i])
	}
	return r.checks, errors.Join(context.Cause(ctx), e.remove(r.journal.Run))
}

// passed notes a check for a preflight. A run keeps them too, and shows none.
func (r *run) passed(name, detail string) {
	r.checks = append(r.checks, request.Check{Name: name, OK: true, Detail: detail})
}

// checkSandbox is a preflight's part in place of the setup and the harness.
func (r *run) checkSandbox() error {
	if r.backend != nil {
		info := r.backend.Info()
		r.passed("engine", info.Name+" "+info.Version+map[bool]string{true: ", rootless"}[info.Rootless])
		r.passed("image", r.image.ID)
		r.passed("limits", describeLimits(r.held))
	} else {
		r.passed("engine", hostWarning)
	}
	p, err := r.startProcess(link.Exec{Argv: r.launch.Argv[:1], Env: r.environment(r.launch.Env, false), Dir: r.inputs.Root, FindOnly: true})
	if err != nil {
		return r.blameBinary(err)
	}
	p.release()
	r.passed("binary", r.launch.Argv[0])
	return r.checkVersion()
}

func describeLimits(limits *event.Limits) string {
	var parts []string
	for i, limit := range []*event.Limit{limits.CPUs, limits.Memory, limits.Pids} {
		if limit != nil {
			parts = append(parts, []string{"cpu", "memory", "pids"}[i]+map[bool]string{true: " holds", false: " is not enforced"}[limit.Enforced])
		}
	}
	return strings.Join(parts, ", ")
}

func (p *plan) planVersion() (err error) {
	if p.VersionConstraint == "" {
		return nil
	}
	if p.version, err = semver.NewConstraint(p.VersionConstraint); err != nil {
		return fmt.Errorf(`%q is not a version constraint: write one such as ">=2.1" or ">=2.1, <3"`, p.VersionConstraint)
	}
	if len(p.adapter.Spec.Launch.VersionCommand) == 0 {
		return fmt.Errorf("adapter %s cannot tell its version: add launch.version_command, or leave out --version-constraint", p.adapter.ID)
	}
	return nil
}

// checkVersion asks the harness, in a run only when there is a constraint to hold it to.
func (r *run) checkVersion() error {
	command := r.adapter.Spec.Launch.VersionCommand
	if len(command) == 0 || r.version == nil && !r.preflight {
		return nil
	}
	p, err := r.startProcess(link.Exec{Argv: command, Env: r.environment(r.launch.Env, false), Dir: "/"})
	if err != nil {
		return r.blameBinary(err)
	}
	var stdout tail
	end := p.wait(&stdout, nil)
	if end.lost != nil {
		return end.lost
	}
	printed := strings.TrimSpace(stdout.String() + "\n" + end.stderr)
	version, err := semver.NewVersion(versionPattern.FindString(printed))
	switch {
	case end.Code != 0 || err != nil:
		return failed(event.ReasonVersion, fmt.Errorf("`%s` gave no version (exit status %d): %.500s", strings.Join(command, " "), end.Code, printed))
	case r.version != nil && !r.version.Check(version):
		return failed(event.ReasonVersion, fmt.Errorf("%s is version %s and the request needs %s: use another image, or change --version-constraint", r.adapter.ID, version, r.VersionConstraint))
	}
	r.passed("version", version.String())
	return nil
}
