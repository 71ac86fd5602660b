package engine

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/link"
)

const (
	caPath = "/paddock/ca.pem"
	// bundlePath is where init joins the operator's certificates to the image's, which only it can read.
	bundlePath = tmpPath + "/.paddock-ca-bundle.pem"
	maxCABytes = 1 << 20
)

// trustVariables each name a file of roots. Most replace a tool's own, so that file must hold the image's too.
var trustVariables = []string{
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
	"PIP_CERT", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// systemBundles are where Debian, Fedora, openSUSE and Alpine keep their roots.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// checkTrust cuts CACerts down to its certificates: a CA's file often holds its private key as well.
func (p *plan) checkTrust() error {
	if p.CACerts == "" {
		return nil
	}
	if len(p.CACerts) > maxCABytes {
		return errors.New("--ca-file is over 1 MiB: give only your own authorities, since the usual ones stay trusted")
	}
	var kept []byte
	count := 0
	text := strings.ReplaceAll(p.CACerts, "\ufeff", "")
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		count++
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return fmt.Errorf("--ca-file: certificate %d cannot be read, so remove it or export it again: %w", count, err)
		}
		kept = append(kept, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
	}
	switch {
	case count < strings.Count(text, "-----BEGIN CERTIFICATE-----"): // pem.Decode skips what it cannot read
		return errors.New("--ca-file holds a certificate that is cut short or damaged: export it again")
	case count == 0:
		return errors.New("--ca-file holds no PEM certificate: convert a binary one with `openssl x509 -inform der -in FILE`")
	}
	p.CACerts = string(kept)
	return nil
}

// trustBundle tells init what to join, or is nil when there is no CA to add.
func (r *run) trustBundle() *link.Join {
	if r.CACerts == "" {
		return nil
	}
	const maxPath = 256 // keeps an image from making the message too large
	named := map[string]string{}
	for _, entry := range r.image.Env {
		name, value, _ := strings.Cut(entry, "=")
		named[name] = value
	}
	// The operator's come first, since some tools stop at a certificate that they cannot read.
	sources := slices.Concat([]string{caPath}, systemBundles)
	for _, name := range trustVariables {
		if file := named[name]; path.IsAbs(file) && len(file) <= maxPath {
			sources = append(sources, file)
		}
	}
	return &link.Join{Target: bundlePath, Sources: sources}
}

func (r *run) addTrustVariables(env map[string]string) {
	if r.CACerts != "" {
		for _, name := range trustVariables {
			env[name] = bundlePath
		}
	}
}
