package request

import (
	"time"

	"github.com/paddock-run/paddock/engine/event"
)

// AdapterInfo describes an adapter.
type AdapterInfo struct {
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Path        string `json:"path,omitempty"` // empty for one built into paddock
	Bundled     bool   `json:"bundled"`
	Approved    bool   `json:"approved"`
	// CredentialEnv names the caller's variables that may hold its key or login token.
	CredentialEnv []string `json:"credential_env,omitempty"`
	// Problem is why it cannot be loaded or reviewed.
	Problem string `json:"problem,omitempty"`
}

// RunInfo describes a stored run.
type RunInfo struct {
	ID          string            `json:"id"`
	Adapter     string            `json:"adapter"`
	Title       string            `json:"title"`         // the start of the task
	Dir         string            `json:"dir,omitempty"` // the repository or workdir
	ParentRunID string            `json:"parent_run_id,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Created     time.Time         `json:"created"`
	Ended       time.Time         `json:"ended,omitzero"`
	Result      *event.Result     `json:"result,omitempty"` // nil until the run ends, and if the result is lost
	// Problem says which of the run's files is damaged, and the fix. Other fields may then be empty.
	Problem string `json:"problem,omitempty"`
}

// Check is one finding of a preflight.
type Check struct {
	// Name is credential, engine, image, limits, binary or version; or, for another failure, its reason.
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"` // what was found or, if not OK, the fix
}
