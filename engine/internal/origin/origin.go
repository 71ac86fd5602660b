// Package origin knows what of this machine a run's prompt and records must not show.
package origin

import (
	"maps"
	"path/filepath"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/internal/secret"
	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/fsutil/hostpath"
	"github.com/paddock-run/paddock/internal/report/transcript"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

const file = "origin.json"

// Origin is what the records need beside the journal. It is stored, for a recovery and for resumes.
type Origin struct {
	CredentialClass event.CredentialClass `json:"credential_class"`
	Brokered        bool                  `json:"brokered"`
	Paths           map[string]string     `json:"paths"` // of the host, each with the label that stands for it
}

// Of returns the origin of a run that follows the plan. Its checkout is at root, which may be empty.
func Of(p *plan.Plan, stateDir, root string) Origin {
	req, source := p.Sandbox.Options, p.Sandbox.Source
	o := Origin{CredentialClass: p.Task.CredentialClass(), Brokered: p.Network.Broker != nil, Paths: map[string]string{}}
	if parent := p.Resume.Parent; parent != nil { // the conversation goes on, and may recall them
		earlier, _ := Read(parent, stateDir) // if it is lost, the repository and the state directory are still known
		maps.Copy(o.Paths, earlier.Paths)
	}
	// A path in the repository is covered by the repository's own label.
	outsideRepo := func(path string) bool { return source.Repo == "" || !fsutil.Within(path, source.Repo) }
	for _, server := range req.MCPServers { // whose answers name the files that they work on
		for _, path := range append([]string{server.Dir}, server.Args...) {
			if filepath.IsAbs(path) && outsideRepo(path) {
				o.add("mcp", path)
			}
		}
	}
	for _, mount := range p.Sandbox.Mounts {
		o.add("mount", mount.Source)
	}
	for _, mount := range req.Mounts {
		o.add("mount", mount.Source)
	}
	for _, input := range req.Inputs {
		o.add("input", input.Path)
	}
	o.add("conventions", req.Conventions)
	o.add("home", req.Caller.Home)
	o.add("state", stateDir)
	for _, dir := range []string{source.CommonDir, source.GitDir} {
		if outsideRepo(dir) {
			o.add("git", dir)
		}
	}
	for _, dir := range []string{req.Repo, req.Workdir, source.Repo, source.Workdir} {
		if dir == source.Repo || outsideRepo(dir) {
			o.add("repo", dir)
		}
	}
	if p.Sandbox.OnHost {
		o.add("workspace", root)
	}
	return o
}

func (o *Origin) add(label, path string) {
	if path != "" {
		o.Paths[filepath.Clean(path)], o.Paths[hostpath.Resolve(path)] = label, label
	}
}

// Save stores the origin among the run's files.
func (o Origin) Save(stored *runstore.Run) error {
	return runstore.WriteJSON(stored.Path(file), o)
}

// Read has little, and an error, for a run that died before it had a checkout. No harness was given a credential then.
func Read(stored *runstore.Run, stateDir string) (Origin, error) {
	o := Origin{CredentialClass: event.CredentialNone, Paths: map[string]string{}}
	o.add("state", stateDir)
	o.add("repo", stored.Dir)
	err := runstore.ReadJSON(stored.Path(file), &o)
	return o, err
}

// Cleaner takes the run's secrets and this machine's paths out of a text.
func (o Origin) Cleaner(secrets *secret.Set) *transcript.Cleaner {
	return transcript.NewCleaner(&secrets.Set, o.Paths)
}
