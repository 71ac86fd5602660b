package settings

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
)

// Target is what, besides the flags, decides whether a default suits a command.
type Target struct {
	// HasFlag says whether the command has a flag. A default stands in for one.
	HasFlag func(name string) bool
	// Adapter is nil if the command names none, and then the next three are not used.
	Adapter *adapters.Adapter
	// TakesBase says whether the adapter's image can be built on another.
	TakesBase func(image string) bool
	// NoShell says that the adapter's own image has no shell.
	NoShell bool
	// IsAdapter says whether an id names an adapter.
	IsAdapter func(id string) bool
	// ParentImage and ParentBase are what a resume inherits.
	ParentImage, ParentBase string
}

// Outcome is what became of the settings.
type Outcome struct {
	Used []Setting
	// Notes tell the user of a default that was left out, or that loosens a limit.
	Notes []string
}

// RuleSource returns where an egress rule was set, or nothing if no file has it.
func (o Outcome) RuleSource(rule string) string {
	for _, s := range o.Used {
		if s.Key == keyAllow && s.Value == rule {
			return s.Source()
		}
	}
	return ""
}

type applier struct {
	Target
	Outcome
	req     *request.Request
	user    *File
	setup   []string
	leftOut map[string][]string // labels, by the reason
}

const (
	whyHost    = "--runtime host has no container"
	whyNoBase  = "the adapter's image cannot be built on another"
	whyOffBase = "this run is not on the base image that goes with it"
	whyNoShell = "the adapter's image has no shell"
	whyCluster = "your own file chooses a cluster"
	whyOwnKey  = "--credential-env names your own"
)

// Apply fills in what the flags in req left open. The caller has taken repo through the gate.
func Apply(req *request.Request, user, repo *File, target Target) (Outcome, error) {
	a := &applier{Target: target, req: req, user: user, leftOut: map[string][]string{}}
	if req.Runtime == "host" {
		user, repo = a.forHost(user), a.forHost(repo)
	}
	for _, s := range repo.Settings {
		if s.Key == keyRuntime && req.Runtime == "" && a.HasFlag(s.flag()) && slices.ContainsFunc(user.Settings, Setting.choosesCluster) {
			a.leaveOut(s, whyCluster) // as Merge does
		}
	}
	for _, s := range Merge(user, repo) {
		if !a.HasFlag(s.flag()) {
			continue
		}
		if err := a.checkKnob(s); err != nil {
			return Outcome{}, err
		}
		if a.apply(s) {
			a.Used = append(a.Used, s)
		}
	}
	req.Setup = append(a.setup, req.Setup...)
	for _, why := range slices.Sorted(maps.Keys(a.leftOut)) {
		a.notef("settings left out, since %s: %s", why, strings.Join(a.leftOut[why], ", "))
	}
	return a.Outcome, nil
}

func (s Setting) flag() string {
	switch s.Key {
	case keyPassEnv:
		return "env"
	case keyAdapters:
		return "config"
	case keyLimits:
		return strings.ReplaceAll(s.Name, "_", "-")
	case keyKubernetes:
		o, _ := findClusterOption(s.Name)
		return o.Flag
	}
	return strings.ReplaceAll(s.Key, "_", "-")
}

// forHost comes before Merge, so that a setting which is left out hides no other.
func (a *applier) forHost(f *File) *File {
	var kept File
	for _, s := range f.Settings {
		if !a.needsContainer(s) {
			kept.Settings = append(kept.Settings, s)
		} else if a.HasFlag(s.flag()) {
			a.leaveOut(s, whyHost)
		}
	}
	return &kept
}

func (a *applier) needsContainer(s Setting) bool {
	switch s.Key {
	case keyFiles, keyBaseImage, keySetup, keyAllow, keyForward:
		return true
	case keyEnv:
		return s.File.InRepo // a variable can run code, and the user approved it for a sandbox
	case keyLimits:
		return s.Name == "cpus" || s.Name == "memory" || s.Name == "pids"
	case keyAdapters:
		return a.Adapter != nil && s.Adapter == a.Adapter.ID && slices.Contains(a.Adapter.Spec.Config[s.Name].ContainerOnly, s.Value)
	}
	return false
}

// apply reports whether s went into the request.
func (a *applier) apply(s Setting) bool {
	req := a.req
	switch s.Key {
	case keyRuntime:
		req.Runtime = cmp.Or(req.Runtime, s.Value)
		return req.Runtime == s.Value
	case keyFiles:
		if req.Runtime != runtimeCluster { // which always copies
			req.Files = cmp.Or(req.Files, s.Value)
		}
		return req.Files == s.Value
	case keyRegistry:
		req.Registry = cmp.Or(req.Registry, s.Value)
		return req.Registry == s.Value
	case keyKubernetes:
		return a.applyCluster(s)
	case keyBaseImage:
		return a.applyBase(s)
	case keySetup:
		return a.applySetup(s)
	case keyEnv:
		if s.Name == req.CredentialEnv && os.Getenv(s.Name) != "" {
			return a.leaveOut(s, whyOwnKey)
		}
		return setDefault(&req.Env, s.Name, s.Value)
	case keyPassEnv:
		value, ok := os.LookupEnv(s.Name)
		return ok && setDefault(&req.Env, s.Name, value)
	case keyAllow:
		req.Allow = append(req.Allow, s.Value)
	case keyForward:
		if slices.ContainsFunc(req.Forwards, func(f request.Forward) bool { return f.Port == s.forward.Port }) {
			return false
		}
		req.Forwards = append(req.Forwards, s.forward)
	case keyLimits:
		return a.applyLimit(s)
	case keyAdapters:
		return a.applyKnob(s)
	}
	return true
}

func (a *applier) applyBase(s Setting) bool {
	switch {
	case a.req.Image != "" || a.req.BaseImage != "" || a.req.Resume != "" || a.Adapter == nil:
		return false
	case !a.TakesBase(s.Value):
		return a.leaveOut(s, whyNoBase)
	}
	a.req.BaseImage = s.Value
	return true
}

// applySetup comes after applyBase, as Merge orders them.
func (a *applier) applySetup(s Setting) bool {
	image, base := a.req.Image, a.req.BaseImage
	if image == "" && base == "" {
		image, base = a.ParentImage, a.ParentBase
	}
	switch {
	case base == "" && slices.ContainsFunc(s.File.Settings, func(other Setting) bool { return other.Key == keyBaseImage }):
		return a.leaveOut(s, whyOffBase)
	case base == "" && image == "" && a.NoShell:
		return a.leaveOut(s, whyNoShell)
	}
	a.setup = append(a.setup, s.Value)
	return true
}

func (a *applier) applyLimit(s Setting) bool {
	l, _ := findLimit(s.Name)
	if l.get(a.req) != 0 {
		return false
	}
	l.set(a.req, s.amount)
	if own := a.user.tighter(s); own != nil {
		a.notef("%s raises %s to %s, from your %s", s.Source(), s.Name, s.Value, own.Value)
	}
	if a.Adapter != nil {
		r := a.Adapter.Spec.Sandbox.Resources
		if declared := l.get(&request.Request{CPUs: r.CPUs, MemoryBytes: r.MemoryBytes, Pids: r.Pids}); declared != 0 && declared < s.amount {
			a.notef("%s raises %s to %s, from the adapter's %s", s.Source(), s.Name, s.Value, l.format(declared))
		}
	}
	return true
}

// tighter returns the file's own value for a limit, if s loosens it.
func (f *File) tighter(s Setting) *Setting {
	for _, own := range f.Settings {
		if own.slot() == s.slot() && own.amount < s.amount {
			return &own
		}
	}
	return nil
}

// checkKnob says with a line what the engine would say of a flag that nobody typed.
func (a *applier) checkKnob(s Setting) error {
	if _, given := a.req.Config[s.Name]; given || a.Adapter == nil || s.Adapter != a.Adapter.ID || a.req.Resume != "" {
		return nil
	}
	knobs := a.Adapter.Spec.Config
	var problem string
	switch knob, known := knobs[s.Name]; {
	case len(knobs) == 0:
		problem = "this adapter has no knobs: remove it"
	case !known:
		problem = "unknown knob: " + adapters.Choices(s.Name, slices.Sorted(maps.Keys(knobs)))
	case len(knob.Values) > 0 && !slices.Contains(knob.Values, s.Value):
		problem = fmt.Sprintf("%.60q is not allowed: %s", s.Value, adapters.Choices(s.Value, knob.Values))
	default:
		return nil
	}
	return &adapters.Error{File: s.File.Path, Line: s.Line, Field: s.Label(), Message: problem}
}

func (a *applier) applyKnob(s Setting) bool {
	switch {
	case a.Adapter == nil || a.req.Resume != "":
		return false
	case s.Adapter != a.Adapter.ID:
		if adapters.Nearest(s.Adapter, a.Adapter.ID) != "" && !a.IsAdapter(s.Adapter) {
			a.notef("%s: there is no adapter %q here: did you mean %q?", s.Source(), s.Adapter, a.Adapter.ID)
		}
		return false
	}
	return setDefault(&a.req.Config, s.Name, s.Value)
}

// leaveOut returns false, for apply to pass on.
func (a *applier) leaveOut(s Setting, why string) bool {
	if label := s.Label(); !slices.Contains(a.leftOut[why], label) {
		a.leftOut[why] = append(a.leftOut[why], label)
	}
	return false
}

func (a *applier) notef(format string, args ...any) {
	a.Notes = append(a.Notes, adapters.Visible(fmt.Sprintf(format, args...)))
}

func setDefault(values *map[string]string, name, value string) bool {
	if _, given := (*values)[name]; given {
		return false
	}
	if *values == nil {
		*values = map[string]string{}
	}
	(*values)[name] = value
	return true
}
