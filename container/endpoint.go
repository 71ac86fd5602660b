package container

// Endpoint says where an engine is. It is plain data, so that a host can find the
// engine in its own environment and send the answer to the plugin.
type Endpoint struct {
	Runtime string `json:"runtime"`        // Runtime is "docker", "podman" or "kubernetes".
	Host    string `json:"host,omitempty"` // Host is the engine's address, which starts with "unix://", "tcp://" or "ssh://".

	// TLS turns TLS on for a "tcp://" Docker host. Naming any of the three files does too.
	TLS           bool   `json:"tls,omitempty"`
	TLSSkipVerify bool   `json:"tls_skip_verify,omitempty"` // TLSSkipVerify accepts any certificate from the engine.
	TLSCAFile     string `json:"tls_ca_file,omitempty"`     // TLSCAFile is the file of the authority that signed the engine's certificate.
	TLSCertFile   string `json:"tls_cert_file,omitempty"`   // TLSCertFile is the file of the client's certificate.
	TLSKeyFile    string `json:"tls_key_file,omitempty"`    // TLSKeyFile is the file of the client's private key.

	SSHIdentity string `json:"ssh_identity,omitempty"` // SSHIdentity is the private key's file, for an "ssh://" Podman host.
	// Machine marks a virtual machine made by `podman machine`, whose host key is not checked.
	Machine bool `json:"machine,omitempty"`

	// Binary is the podman program, from which a service is started when [Endpoint.Host] is empty.
	Binary string `json:"binary,omitempty"`

	// Kubeconfig is a list of files, as in KUBECONFIG. With none, the plugin's own service account is used.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`   // Context is the kubeconfig's context. The default is the current one.
	Namespace  string `json:"namespace,omitempty"` // Namespace is the pod's namespace. The default is the context's.
}
