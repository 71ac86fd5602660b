// Package caroots joins an operator's certificate authorities to the system's.
package caroots

import "crypto/x509"

// With is nil, for the system's alone, unless there is PEM to add.
func With(extra []byte) *x509.CertPool {
	if len(extra) == 0 {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(extra)
	return pool
}
