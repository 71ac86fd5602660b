package runstore

import "cmp"

// Unsaved is a run that is not on disk, for the paths that it would have. It takes no events.
func (s *Store) Unsaved(id string, record Record) *Journal {
	record.ID, record.Workspace = id, cmp.Or(record.Workspace, id)
	return &Journal{Run: &Run{Record: record, store: s}}
}
