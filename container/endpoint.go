package container

// Endpoint says where an engine is. It is plain data, so that a host can find the
// engine in its own environment and send the answer to the plugin.
type Endpoint struct {
	Runtime string `json:"runtime"`        // "docker" or "podman"
	Host    string `json:"host,omitempty"` // unix://, tcp:// or ssh://

	// TLS turns TLS on for a tcp:// Docker host. Naming any of the files does too.
	TLS           bool   `json:"tls,omitempty"`
	TLSSkipVerify bool   `json:"tls_skip_verify,omitempty"`
	TLSCAFile     string `json:"tls_ca_file,omitempty"`
	TLSCertFile   string `json:"tls_cert_file,omitempty"`
	TLSKeyFile    string `json:"tls_key_file,omitempty"`

	// SSHIdentity is the private key's file, for an ssh:// Podman host.
	SSHIdentity string `json:"ssh_identity,omitempty"`
	// Machine marks a virtual machine made by `podman machine`, whose host key is not checked.
	Machine bool `json:"machine,omitempty"`

	// Binary is the podman program, from which a service is started when Host is empty.
	Binary string `json:"binary,omitempty"`
}
