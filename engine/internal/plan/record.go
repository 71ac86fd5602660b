package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

const maxTitleRunes = 120

func (d *draft) record() runstore.Record {
	title, _, _ := strings.Cut(strings.TrimSpace(d.secrets.Text(d.req.Task)), "\n")
	record := runstore.Record{
		Adapter: d.task.Adapter.ID, Title: fmt.Sprintf("%.*s", maxTitleRunes, strings.TrimSpace(title)), Labels: maps.Clone(d.req.Labels),
		Dir: cmp.Or(d.sandbox.Source.Workdir, d.sandbox.Source.Repo), Settings: d.settings(), KeyHash: runstore.HashKey(d.req.IdempotencyKey),
		SessionPaths: d.task.Adapter.Spec.Resume.Paths, CredentialPaths: d.task.Launch.CredentialPaths,
	}
	if d.resume.Parent != nil {
		record.Parent, record.Workspace = d.resume.Parent.ID, d.resume.Parent.Workspace
	}
	if d.task.Launch.ReportPath != "" {
		record.Exclude = append(record.Exclude, d.task.Launch.ReportPath)
	}
	for _, mount := range d.sandbox.Mounts {
		if below, ok := strings.CutPrefix(mount.Target, layout.Workspace+"/"); ok {
			record.Exclude = append(record.Exclude, below)
		}
	}
	return record
}

// settings are what a resume inherits. A value that holds a secret is not stored.
func (d *draft) settings() runstore.Settings {
	settings := runstore.Settings{BaseRef: d.req.BaseRef, Image: d.req.Image, BaseImage: d.req.BaseImage, Config: maps.Clone(d.req.Config)}
	for _, key := range slices.Sorted(maps.Keys(d.req.Config)) {
		if value := d.req.Config[key]; d.secrets.In(value) {
			delete(settings.Config, key)
			settings.Withheld = append(settings.Withheld, key)
		}
	}
	return settings
}
