package request

// DryRun is what a run of a request would get, with its secrets masked.
// In a path, RUN stands for the id that the run would have.
type DryRun struct {
	Adapter    string  `json:"adapter"`
	Runtime    string  `json:"runtime,omitempty"` // empty if no engine was found
	OCIRuntime string  `json:"oci_runtime,omitempty"`
	Context    string  `json:"context,omitempty"` // these two on a cluster
	Namespace  string  `json:"namespace,omitempty"`
	Image      string  `json:"image,omitempty"`  // to be pulled
	Recipe     *Recipe `json:"recipe,omitempty"` // to be built
	Source     string  `json:"source"`           // the repository or the workdir
	Commit     string  `json:"commit,omitempty"`

	Setup []string `json:"setup,omitempty"`
	Argv  []string `json:"argv"`
	Dir   string   `json:"dir"`
	Stdin string   `json:"stdin,omitempty"`
	// Env holds NAME=VALUE, to be set on top of the image's own variables.
	Env    []string   `json:"env"`
	Files  []HomeFile `json:"files,omitempty"`
	Mounts []Mount    `json:"mounts,omitempty"`

	Limits     PlannedLimits   `json:"limits"`
	Budget     Budget          `json:"budget"`
	Egress     *PlannedEgress  `json:"egress,omitempty"` // nil on the host, where nothing is refused
	Forwards   []Forward       `json:"forwards,omitempty"`
	MCPServers []PlannedServer `json:"mcp_servers,omitempty"`
	MCPGrants  []string        `json:"mcp_grants,omitempty"`
	Auth       PlannedAuth     `json:"auth"`
	Warnings   []string        `json:"warnings,omitempty"`
}

// Recipe is how an image would be built.
type Recipe struct {
	Dockerfile string   `json:"dockerfile"`
	Files      []string `json:"files,omitempty"` // of its context
	Offline    bool     `json:"offline,omitempty"`
}

// HomeFile is written into the private home before the launch.
type HomeFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// PlannedLimits are those that would be asked for, with zero for none.
type PlannedLimits struct {
	CPUs        float64 `json:"cpus,omitempty"`
	MemoryBytes int64   `json:"memory_bytes,omitempty"`
	Pids        int64   `json:"pids,omitempty"`
	DiskBytes   int64   `json:"disk_bytes,omitempty"`
}

// Budget is what would stop a harness, with zero for no cap.
type Budget struct {
	MaxTurns    int      `json:"max_turns,omitempty"`
	MaxCostUSD  float64  `json:"max_cost_usd,omitempty"`
	MaxTokens   int64    `json:"max_tokens,omitempty"`
	Timeout     Duration `json:"timeout"`
	IdleTimeout Duration `json:"idle_timeout"`
	Grace       Duration `json:"grace"`
	ExitGrace   Duration `json:"exit_grace"`
}

// PlannedEgress is what the proxy would go by.
type PlannedEgress struct {
	Allow        []string `json:"allow"`
	AddHosts     []string `json:"add_hosts,omitempty"` // NAME:IP
	AllowPrivate bool     `json:"allow_private,omitempty"`
	Ask          bool     `json:"ask,omitempty"`
	Proxies      []string `json:"proxies,omitempty"` // the company's, as HOST:PORT
}

// PlannedServer is an [MCPServer] with only the names of its variables and headers.
type PlannedServer struct {
	Name    string   `json:"name"`
	Argv    []string `json:"argv,omitempty"`
	Dir     string   `json:"dir,omitempty"`
	URL     string   `json:"url,omitempty"`
	Env     []string `json:"env,omitempty"`
	Headers []string `json:"headers,omitempty"`
}

// PlannedAuth is how the harness would log in.
type PlannedAuth struct {
	Mode       string   `json:"mode,omitempty"`
	Provider   string   `json:"provider,omitempty"`
	Credential string   `json:"credential,omitempty"` // where it is from; empty if one is missing
	Logins     []string `json:"logins,omitempty"`     // paths in the caller's home that are copied if they exist
	Broker     string   `json:"broker,omitempty"`     // where the key broker sends model calls

	ProviderTools bool `json:"provider_tools,omitempty"`
}
