package request

// Input is a file or directory that the harness can read at /inputs/<key>/<name>.
type Input struct {
	Key         string `json:"key"`
	Path        string `json:"path"`
	Name        string `json:"name,omitempty"` // by default the path's last
	Description string `json:"description,omitempty"`
}

// ContextItem is something recalled that may bear on the task.
type ContextItem struct {
	Section string `json:"section,omitempty"`
	Text    string `json:"text"`
	Source  string `json:"source,omitempty"`
}

// MCPServer runs, or is reached, on the host. It has a Command or a URL.
type MCPServer struct {
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"dir,omitempty"` // by default the caller's
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Mount shows a path of the host in the sandbox.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	Writable bool   `json:"writable,omitempty"`
}

// Forward offers one service on the sandbox's localhost.
type Forward struct {
	Port     int    `json:"port"` // inside
	Host     string `json:"host"` // as the plugin's machine knows it
	HostPort int    `json:"host_port"`
}

// Price is in US dollars for a million tokens. A cache price that is nil is that of input.
type Price struct {
	Input      float64  `json:"input"`
	Cached     *float64 `json:"cached,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
	Output     float64  `json:"output"`
}

// Proxy is the company's proxy, as HTTP_PROXY, HTTPS_PROXY and NO_PROXY describe it.
type Proxy struct {
	HTTP    string `json:"http,omitempty"`
	HTTPS   string `json:"https,omitempty"`
	NoProxy string `json:"no_proxy,omitempty"`
}

// Answer replies to the approval_requested or input_requested event that has this ID.
type Answer struct {
	ID        string `json:"id"`
	Granted   bool   `json:"granted,omitempty"`
	Text      string `json:"text,omitempty"`      // the answer to a question, or why approval was refused
	Responder string `json:"responder,omitempty"` // who decided; by default "caller"
}
