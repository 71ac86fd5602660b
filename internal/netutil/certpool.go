// Package netutil holds what the proxy, the key broker and the MCP gateway share: an HTTP server and trusted roots.
package netutil

import (
	"bytes"
	"crypto/x509"
)

// CertPool adds the operator's certificate authorities to the system's. With no extra PEM it returns nil, which
// to crypto/tls means the system's alone. It returns false if extra is not empty and holds no certificate.
func CertPool(extra []byte) (*x509.CertPool, bool) {
	if len(extra) == 0 {
		return nil, true
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	// Files that were joined together can each bring a byte-order mark.
	return pool, pool.AppendCertsFromPEM(bytes.ReplaceAll(extra, []byte("\ufeff"), nil))
}
