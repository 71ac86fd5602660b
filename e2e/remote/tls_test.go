package remote_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
)

// identity makes a self-signed certificate for loopback, and its key.
func identity(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	encoded, keyErr := x509.MarshalPKCS8PrivateKey(private)
	must(t, err, keyErr)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// overTLS puts the engine behind a port that demands a client certificate, as `dockerd --tlsverify` does.
func overTLS(t *testing.T) *user {
	u := dockerUser(t)
	serverCert, serverKey := identity(t)
	clientCert, clientKey := identity(t)
	pair, err := tls.X509KeyPair([]byte(serverCert), []byte(serverKey))
	must(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AppendCertsFromPEM([]byte(clientCert))
	address := serve(t, func(raw *net.TCPConn) {
		client := tls.Server(raw, config)
		if client.Handshake() != nil {
			return
		}
		engine, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: u.socket})
		if err != nil {
			return
		}
		defer engine.Close()
		go func() {
			_, _ = io.Copy(engine, client)
			_ = engine.CloseWrite()
		}()
		_, _ = io.Copy(client, engine)
		_ = client.Close()
	})
	dir := testrig.TempDir(t)
	for name, text := range map[string]string{"ca.pem": serverCert, "cert.pem": clientCert, "key.pem": clientKey} {
		u.Write(dir, name, text)
	}
	u.Env["DOCKER_HOST"], u.Env["DOCKER_TLS_VERIFY"], u.Env["DOCKER_CERT_PATH"] = "tcp://"+address, "1", dir
	return u
}

// dockerUser is for the ways of reaching a Docker that cannot share the test's files.
func dockerUser(t *testing.T) *user {
	if testrig.Engine(t).Runtime != "docker" {
		t.Skip("this is a way to reach Docker")
	}
	return remoteUser(t)
}

func TestAServerWithAnotherCertificateIsRefused(t *testing.T) {
	u := overTLS(t)
	other, _ := identity(t)
	u.Write(u.Env["DOCKER_CERT_PATH"], "ca.pem", other)
	wantText(t, u.Run(u.Shell(""), "finish ran").Want(event.Failure, event.ReasonEngine).Result.Detail, "x509", "TLS certificates")
}
