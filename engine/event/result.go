package event

import "time"

// Status is how a run ended.
type Status string

// Every status that a [Result] can have.
const (
	Success        Status = "success"
	Failure        Status = "failure"
	BudgetExceeded Status = "budget_exceeded"
	Cancelled      Status = "cancelled"
	NeedsApproval  Status = "needs_approval"
	Stalled        Status = "stalled"
)

// Reason is one word for why a run did not succeed. Later releases and adapters may add more.
type Reason string

// Why the harness was stopped, or stopped by itself.
const (
	ReasonOOM          Reason = "oom"
	ReasonPids         Reason = "pids"
	ReasonDisk         Reason = "disk"
	ReasonWallClock    Reason = "wall_clock"
	ReasonIdle         Reason = "idle"
	ReasonMaxTurns     Reason = "max_turns"
	ReasonMaxCost      Reason = "max_cost"
	ReasonMaxTokens    Reason = "max_tokens"
	ReasonQuota        Reason = "quota"
	ReasonAuth         Reason = "auth"
	ReasonApproval     Reason = "approval"
	ReasonBlocked      Reason = "blocked"
	ReasonCancelled    Reason = "cancelled"
	ReasonHarnessError Reason = "harness_error"
	ReasonExitCode     Reason = "exit_code"
	ReasonNoResult     Reason = "no_result"
	ReasonEmptyResult  Reason = "empty_result"
	ReasonOutputSchema Reason = "output_schema"
	ReasonOutputLimit  Reason = "output_limit"
	ReasonRefusals     Reason = "refusals"
)

// Why the sandbox could not be made. The harness was never launched.
const (
	ReasonEngine    Reason = "engine"
	ReasonImage     Reason = "image"
	ReasonWorkspace Reason = "workspace"
	ReasonSandbox   Reason = "sandbox"
	ReasonLimits    Reason = "limits"
	ReasonBinary    Reason = "binary"
	ReasonVersion   Reason = "version"
	ReasonMCP       Reason = "mcp"
	ReasonSetup     Reason = "setup"

	ReasonUnschedulable Reason = "unschedulable"
	ReasonClusterQuota  Reason = "cluster_quota"
	ReasonIsolation     Reason = "isolation"
)

// What broke around a harness that had been launched.
const (
	ReasonSandboxDied Reason = "sandbox_died"
	ReasonLinkLost    Reason = "link_lost"
	ReasonEngineLost  Reason = "engine_lost"
	ReasonPluginLost  Reason = "plugin_lost"
	ReasonHostLost    Reason = "host_lost"
	ReasonPanic       Reason = "panic" // a bug in paddock, which can also come before the launch
	ReasonDiff        Reason = "diff"
	ReasonEvicted     Reason = "evicted"
	ReasonPodDeleted  Reason = "pod_deleted"
)

// Result is the last event of every run.
type Result struct {
	Status      Status     `json:"status"`
	Reason      Reason     `json:"reason,omitempty"`
	Detail      string     `json:"detail,omitempty"` // what went wrong and the fix, for a person
	Output      string     `json:"output"`           // the harness's answer
	ExitCode    *int       `json:"exit_code,omitempty"`
	Usage       Usage      `json:"usage"`
	Artifacts   []Artifact `json:"artifacts,omitempty"`
	Changes     *Changes   `json:"changes,omitempty"`       // nil when no diff was made
	ParentRunID string     `json:"parent_run_id,omitempty"` // the run that this one resumed
	SessionID   string     `json:"session_id,omitempty"`
	Limits      *Limits    `json:"limits,omitempty"` // nil when no container reported
	StderrTail  string     `json:"stderr_tail,omitempty"`
	Retryable   bool       `json:"retryable"`
	RetryAfter  float64    `json:"retry_after,omitempty"` // seconds

	Duration        float64 `json:"duration,omitempty"`          // seconds, from the request to the saved diff
	PeakMemoryBytes int64   `json:"peak_memory_bytes,omitempty"` // of the whole sandbox; 0 when not known

	CredentialClass CredentialClass `json:"credential_class,omitempty"`
	Brokered        bool            `json:"brokered,omitempty"` // model calls went through the key broker
}

// CredentialClass is the kind of credential that a run had.
type CredentialClass string

// Every [CredentialClass].
const (
	CredentialAPIKey       CredentialClass = "api_key"
	CredentialSubscription CredentialClass = "subscription"
	CredentialNone         CredentialClass = "none"
)

// Type implements [Body].
func (*Result) Type() string { return "result" }

// Changes sums up the diff that paddock made from the workspace.
type Changes struct {
	Files      int       `json:"files"` // paths, so a rename counts twice
	Insertions int       `json:"insertions"`
	Deletions  int       `json:"deletions"`
	Commits    int       `json:"commits,omitempty"` // made by the harness
	LeftOut    []LeftOut `json:"left_out,omitempty"`
	Flagged    []Flagged `json:"flagged,omitempty"`
	InPlace    bool      `json:"in_place,omitempty"` // made in the caller's own directory, so there is nothing to apply
	// AsOf is set if a sandbox elsewhere was lost before its last changes came back. Those made since may be missing.
	AsOf time.Time `json:"as_of,omitzero"`
	// Largest are the files with the most changed lines, at most 20, in the order of their paths.
	Largest []FileStat `json:"largest,omitempty"`
	Renames int        `json:"renames,omitempty"`
}

// FileStat is one path of a diff. A binary file has no lines.
// A rename is two: the old path is deleted, with no lines, and the new one is added, with From and the lines that differ.
type FileStat struct {
	Path       string `json:"path"`
	Kind       string `json:"kind"`           // added, modified or deleted
	From       string `json:"from,omitempty"` // the old path of a renamed file
	Insertions int    `json:"insertions"`
	Deletions  int    `json:"deletions"`
}

// Flagged is a changed file that a tool on the host may run without asking. Read it before applying the diff.
type Flagged struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// LeftOut is a path in the workspace that the diff does not hold.
type LeftOut struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Limits says which limits the kernel applied, as read from inside the sandbox.
type Limits struct {
	CPUs   *Limit `json:"cpus,omitempty"`
	Memory *Limit `json:"memory,omitempty"` // bytes
	Pids   *Limit `json:"pids,omitempty"`
	Disk   *Limit `json:"disk,omitempty"` // bytes; paddock watches this one, not the kernel
}

// Limit is one entry of [Limits].
type Limit struct {
	Value    float64 `json:"value"`
	Declared bool    `json:"declared"` // false for paddock's default
	Enforced bool    `json:"enforced"`
}
