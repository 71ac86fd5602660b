package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/fsutil/hostpath"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/report/transcript"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

const originFile = "origin.json"

// origin is what the records need beside the journal. It is stored, for a recovery and for resumes.
type origin struct {
	CredentialClass event.CredentialClass `json:"credential_class"`
	Brokered        bool                  `json:"brokered"`
	Paths           map[string]string     `json:"paths"` // of the host, each with the label that stands for it
}

func (o *origin) addPath(label, path string) {
	if o.Paths == nil {
		o.Paths = map[string]string{}
	}
	if path != "" {
		o.Paths[filepath.Clean(path)], o.Paths[hostpath.Resolve(path)] = label, label
	}
}

func (o origin) save(stored *runstore.Run) error {
	data, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return safefs.WriteAtomic(stored.Path(originFile), data, 0o600)
}

// readOrigin has little, and an error, for a run that died before it had a checkout. No harness was given a credential then.
func (e *Engine) readOrigin(stored *runstore.Run) (origin, error) {
	o := origin{CredentialClass: event.CredentialNone}
	o.addPath("state", e.config.StateDir)
	o.addPath("repo", stored.Dir)
	data, err := os.ReadFile(stored.Path(originFile))
	if err == nil {
		err = json.Unmarshal(data, &o)
	}
	return o, err
}

func (r *run) origin() origin {
	o := origin{CredentialClass: r.credentialClass(), Brokered: r.brokered != nil, Paths: map[string]string{}}
	if r.parent != nil { // the conversation goes on, and may recall them
		earlier, _ := r.engine.readOrigin(r.parent) // if it is lost, the repository and the state directory are still known
		maps.Copy(o.Paths, earlier.Paths)
	}
	for _, server := range r.MCPServers { // whose answers name the files that they work on
		for _, path := range append([]string{server.Dir}, server.Args...) {
			if filepath.IsAbs(path) && !holds(r.source.Repo, path) {
				o.addPath("mcp", path)
			}
		}
	}
	for _, mount := range r.mounts {
		o.addPath("mount", mount.Source)
	}
	for _, mount := range r.Mounts {
		o.addPath("mount", mount.Source)
	}
	for _, input := range r.Inputs {
		o.addPath("input", input.Path)
	}
	o.addPath("conventions", r.Conventions)
	o.addPath("home", r.Caller.Home)
	o.addPath("state", r.engine.config.StateDir)
	for _, dir := range []string{r.source.CommonDir, r.source.GitDir} {
		if !holds(r.source.Repo, dir) {
			o.addPath("git", dir)
		}
	}
	for _, dir := range []string{r.Repo, r.Workdir, r.source.Repo, r.source.Workdir} {
		// One below the top is covered by the top, unless a link leads to it.
		if dir == r.source.Repo || !holds(r.source.Repo, dir) {
			o.addPath("repo", dir)
		}
	}
	if r.onHost() && r.workspace != nil {
		o.addPath("workspace", r.workspace.Root())
	}
	return o
}

func (p *plan) credentialClass() event.CredentialClass {
	hasLogin := p.Caller.Home != "" && slices.ContainsFunc(p.launch.CredentialPaths, func(name string) bool {
		_, err := os.Stat(filepath.Join(p.Caller.Home, name))
		return err == nil
	})
	// The broker's token stands in auth.value even where there is no key.
	if p.brokered != nil && p.brokered.key == "" || p.auth.value == "" && !hasLogin {
		return event.CredentialNone
	}
	return event.CredentialClass(cmp.Or(p.auth.mode, authAPIKey))
}

func (r *run) addRecords(result *event.Result) {
	if !r.preflight {
		saveRecords(r.recorder, r.origin(), result, time.Now())
	}
}

// saveRecords makes the report and the transcript from the journal, and names them in the result. Trouble only warns.
func saveRecords(r *recorder, o origin, result *event.Result, end time.Time) {
	result.CredentialClass, result.Brokered = o.CredentialClass, o.Brokered
	r.mu.Lock()
	r.flushDeltas()
	r.mu.Unlock()
	var builder transcript.Builder
	if err := feed(&builder, r.journal.Run); err != nil {
		r.warn("there is no report and no transcript: %v", err)
		return
	}
	report, entries := builder.Finish(r.journal.ID, result, end, transcript.NewCleaner(r.scrub, o.Paths))
	save := func(ref string, record any) {
		var data bytes.Buffer
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", " ")
		err := encoder.Encode(record)
		if err == nil {
			err = safefs.WriteAtomic(r.journal.Path(artifactFiles[ref]), data.Bytes(), 0o600)
		}
		if err != nil {
			r.warn("the %s is not kept: %v", ref, err)
			return
		}
		result.Artifacts = append(result.Artifacts, event.Artifact{Kind: event.Structured, Ref: ref, MIME: "application/json"})
	}
	save(refReport, report)
	save(refTranscript, entries)
}

func feed(builder *transcript.Builder, stored *runstore.Run) error {
	reader, err := stored.Read(0)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		line, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if line == nil {
			return err
		}
		if gjson.GetBytes(line, "type").Str == (*event.Raw)(nil).Type() {
			continue // they can be most of a journal
		}
		var e event.Event
		if err := e.UnmarshalJSON(line); err != nil {
			return err
		}
		builder.Add(e)
	}
}
