package remote_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// identity makes a self-signed certificate for loopback, and its key.
func identity(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	assert.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	encoded, keyErr := x509.MarshalPKCS8PrivateKey(private)
	assert.NoError(t, err, keyErr)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// overTLS puts the engine behind a port that demands a client certificate, as `dockerd --tlsverify` does.
func overTLS(t *testing.T) *world.World {
	w := dockerUser(t)
	serverCert, serverKey := identity(t)
	clientCert, clientKey := identity(t)
	pair, err := tls.X509KeyPair([]byte(serverCert), []byte(serverKey))
	assert.NoError(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AppendCertsFromPEM([]byte(clientCert))
	address := serve(t, func(raw *net.TCPConn) {
		client := tls.Server(raw, config)
		if client.Handshake() != nil {
			return
		}
		engine, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: w.Engine.Socket()})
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
		w.Write(dir, name, text)
	}
	w.Env["DOCKER_HOST"], w.Env["DOCKER_TLS_VERIFY"], w.Env["DOCKER_CERT_PATH"] = "tcp://"+address, "1", dir
	return w
}

// dockerUser is for the ways of reaching a Docker that cannot share the test's files.
func dockerUser(t *testing.T) *world.World {
	if testrig.Engine(t).Runtime != "docker" {
		t.Skip("this is a way to reach Docker")
	}
	return remoteUser(t)
}

func TestAServerWithAnotherCertificateIsRefused(t *testing.T) {
	w := overTLS(t)
	other, _ := identity(t)
	w.Write(w.Env["DOCKER_CERT_PATH"], "ca.pem", other)
	assert.Contains(t, w.Run(w.Adapter, "finish ran").Want(event.Failure, event.ReasonEngine).Result.Detail, "x509", "TLS certificates")
}

// serve handles each connection to a new port of loopback until the test ends, and returns the address.
func serve(t *testing.T, handle func(*net.TCPConn)) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.NoError(t, err)
	ctx := t.Context()
	var handlers sync.WaitGroup
	handlers.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			handlers.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		handlers.Wait()
	})
	return listener.Addr().String()
}
