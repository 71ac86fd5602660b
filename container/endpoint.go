package container

// Endpoint says where an engine is. It is plain data, so that a host can find the
// engine in its own environment and send the answer to the plugin.
type Endpoint struct {
	Runtime string `json:"runtime"`        // "docker", "podman" or "kubernetes"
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

	// Kubeconfig is a list of files, as in KUBECONFIG. With none, the plugin's own service account is used.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`   // by default the current one
	Namespace  string `json:"namespace,omitempty"` // by default the context's
}
