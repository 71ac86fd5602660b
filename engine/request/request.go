// Package request holds what a host sends to the plugin and the descriptions it
// gets back. It is plain data with a stable JSON form.
package request

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock-run/paddock/container"
)

// The errors that a host can act on. Test for them with errors.Is.
var (
	// ErrInvalid marks a request that is wrong in itself. No run was made.
	ErrInvalid = errors.New("invalid request")
	// ErrNotApproved marks an adapter that the user has yet to approve.
	ErrNotApproved = errors.New("adapter not approved")
	// ErrNotFound marks a run or an artifact that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrActive marks a call that needs a run to have ended.
	ErrActive = errors.New("the run has not ended")
	// ErrSandbox marks an engine, image or sandbox that failed outside a run.
	ErrSandbox = errors.New("the sandbox could not be made")
)

// Request is one task for one harness. Adapter and Task are required, and a
// zero value elsewhere means the default. Paths reach the plugin absolute: the
// client resolves relative ones against the caller's directory.
type Request struct {
	Adapter string            `json:"adapter"` // an id, or the path of a file
	Task    string            `json:"task"`
	Config  map[string]string `json:"config,omitempty"` // the adapter's knobs
	Labels  map[string]string `json:"labels,omitempty"` // for finding the run again
	// IdempotencyKey makes a repeat of this request return the run that it first made.
	IdempotencyKey string `json:"idempotency_key,omitempty"`

	// With any of the next four, the task is set in a longer prompt.
	Project          string        `json:"project,omitempty"` // what the task is part of
	Inputs           []Input       `json:"inputs,omitempty"`
	Context          []ContextItem `json:"context,omitempty"`
	Conventions      string        `json:"conventions,omitempty"`        // a file, read at each run
	ContextItemChars int           `json:"context_item_chars,omitempty"` // by default 600
	ContextChars     int           `json:"context_chars,omitempty"`      // in all; by default 12,000

	MCPServers map[string]MCPServer `json:"mcp_servers,omitempty"`
	MCPGrants  []string             `json:"mcp_grants,omitempty"` // tools, as <server>__<tool>, to offer besides the read-only ones

	// These three replace what the adapter says of a harness's questions.
	OnUnanswerable  string   `json:"on_unanswerable,omitempty"` // deny, abort or relay
	Driver          string   `json:"driver,omitempty"`          // hold-stream or park-resume
	MaxApprovalWait Duration `json:"max_approval_wait,omitempty"`

	// The host's W3C trace context, which the client fills in if it is empty.
	Traceparent string `json:"traceparent,omitempty"`
	Tracestate  string `json:"tracestate,omitempty"`

	Repo    string `json:"repo,omitempty"`     // any directory in it; by default the caller's
	BaseRef string `json:"base_ref,omitempty"` // by default HEAD
	Depth   int    `json:"depth,omitempty"`    // commits of history; by default 50
	Workdir string `json:"workdir,omitempty"`  // edit this directory in place, instead of a checkout
	// Resume names a run whose conversation and files this one goes on with, in place of the four fields above.
	Resume string `json:"resume,omitempty"`

	Runtime      string            `json:"runtime,omitempty"`       // docker, podman, kubernetes or host; by default the engine found
	Image        string            `json:"image,omitempty"`         // replaces the adapter's image or build
	BaseImage    string            `json:"base_image,omitempty"`    // builds the harness on top of this image
	Setup        []string          `json:"setup,omitempty"`         // shell commands to run in the sandbox first
	OfflineBuild bool              `json:"offline_build,omitempty"` // build steps get no network
	OCIRuntime   string            `json:"oci_runtime,omitempty"`
	Mounts       []Mount           `json:"mounts,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	// AllowUnsafeMounts lets a mount expose the engine's socket, the root, the user's home or paddock's state.
	AllowUnsafeMounts bool `json:"allow_unsafe_mounts,omitempty"`
	// Files is "shared" to bind this machine's files, or "copied" to send them. By default paddock finds out.
	Files string `json:"files,omitempty"`

	// Registry, as in registry.example.com/team, is where images are pushed and where a cluster finds them.
	Registry string `json:"registry,omitempty"`
	// Push makes the preparing of an image put it, and the init's, in Registry. A run ignores it.
	Push       bool       `json:"push,omitempty"`
	Kubernetes Kubernetes `json:"kubernetes,omitzero"`

	Allow        []string          `json:"allow,omitempty"`     // egress rules, added to the adapter's
	AddHosts     map[string]string `json:"add_hosts,omitempty"` // name to IP address
	AllowPrivate bool              `json:"allow_private,omitempty"`
	Forwards     []Forward         `json:"forwards,omitempty"`
	CACerts      string            `json:"ca_certs,omitempty"` // PEM, trusted by the broker and in the sandbox beside the usual roots
	// Ask makes a host that is not allowed an approval_requested event, for the caller to answer.
	Ask        bool     `json:"ask,omitempty"`
	AskTimeout Duration `json:"ask_timeout,omitempty"` // by default 2 minutes

	CPUs                  float64 `json:"cpus,omitempty"`
	MemoryBytes           int64   `json:"memory_bytes,omitempty"`
	Pids                  int64   `json:"pids,omitempty"`
	DiskBytes             int64   `json:"disk_bytes,omitempty"` // how much the run's files may grow
	AllowUnenforcedLimits bool    `json:"allow_unenforced_limits,omitempty"`

	MaxTurns    int      `json:"max_turns,omitempty"`
	MaxCostUSD  float64  `json:"max_cost_usd,omitempty"`
	MaxTokens   int64    `json:"max_tokens,omitempty"`   // of every kind together
	Timeout     Duration `json:"timeout,omitempty"`      // from launch; by default an hour
	IdleTimeout Duration `json:"idle_timeout,omitempty"` // with no output; by default 20 minutes
	Grace       Duration `json:"grace,omitempty"`        // between the stop signal and the kill; by default 10 seconds
	// ExitGrace is how long a harness may go on after its answer. By default it is a minute, and never more than IdleTimeout.
	ExitGrace Duration `json:"exit_grace,omitempty"`

	Auth          string `json:"auth,omitempty"`           // api_key or subscription
	Credential    string `json:"credential,omitempty"`     // the key or login token itself
	CredentialEnv string `json:"credential_env,omitempty"` // the caller's variable that holds it
	NoBroker      bool   `json:"no_broker,omitempty"`      // give the harness the API key itself
	// ProviderTools lets a brokered call have the provider search, fetch or call other hosts, which no egress rule covers.
	ProviderTools bool `json:"provider_tools,omitempty"`
	// Prices are by model. They come before the built-in ones.
	Prices map[string]Price `json:"prices,omitempty"`

	VersionConstraint string          `json:"version_constraint,omitempty"` // on the harness, such as ">=2.1"
	NoRawLog          bool            `json:"no_raw_log,omitempty"`         // do not keep the harness's stdout
	AllowOpaque       bool            `json:"allow_opaque,omitempty"`       // run an adapter whose telemetry_grade is opaque
	RequireDiff       bool            `json:"require_diff,omitempty"`       // a run that changes no file fails
	OutputSchema      json.RawMessage `json:"output_schema,omitempty"`      // a JSON Schema that the answer must fit

	// Caller is filled in by the client, wherever it is left empty.
	Caller Caller `json:"caller,omitzero"`
}

// Kubernetes is for that runtime. The others go without it, and warn of what would have placed or confined the pod.
type Kubernetes struct {
	// The client puts these two in the caller's engine, when it fills that in.
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace,omitempty"`

	RuntimeClass string            `json:"runtime_class,omitempty"`
	NodeSelector map[string]string `json:"node_selector,omitempty"`
	Tolerations  []string          `json:"tolerations,omitempty"` // each KEY[=VALUE][:EFFECT]
	PullSecrets  []string          `json:"pull_secrets,omitempty"`
	StorageBytes int64             `json:"storage_bytes,omitempty"` // the ephemeral-storage limit; by default 10 GiB more than DiskBytes
	InitImage    string            `json:"init_image,omitempty"`    // by default the one in Registry
	// Isolation is "interface" or "policy". By default it is the first that the namespace admits.
	Isolation       string   `json:"isolation,omitempty"`
	ScheduleTimeout Duration `json:"schedule_timeout,omitempty"` // how long a pod may wait for a node; by default 2 minutes
}

// Caller is what a run takes from the caller's environment. The plugin reads
// none of this from its own, since one plugin may serve many users' settings.
type Caller struct {
	Home string `json:"home,omitempty"` // where credential paths are copied from
	// Variables holds those that the adapter names for its credential, and for the host runtime PATH and the like.
	Variables      map[string]string  `json:"variables,omitempty"`
	Engine         container.Endpoint `json:"engine,omitzero"`
	EngineError    string             `json:"engine_error,omitempty"`    // why no engine was found
	RegistryLogins []string           `json:"registry_logins,omitempty"` // files, the preferred one first
	Proxy          *Proxy             `json:"proxy,omitempty"`           // one that is empty but not nil means none
}

// Duration is a [time.Duration] whose JSON form is a string such as "90s" or "1h30m".
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a duration: give it a unit, as in 90s, 20m or 1h", text)
	}
	*d = Duration(parsed)
	return nil
}

// HostVariables names what a harness under the host runtime gets of the caller's environment.
func HostVariables() []string {
	return []string{
		"PATH", "USER", "SHELL", "LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	}
}

// IsPath says whether an adapter is named by its file. An id has no slash or dot.
func IsPath(adapter string) bool { return strings.ContainsAny(adapter, "/.") }
