package remote_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	account "os/user"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func program(t *testing.T, name string) string {
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("PADDOCK_TEST_REQUIRE") != "1" {
		t.Skipf("%s is not installed", name)
	}
	assert.NoError(t, err)
	return path
}

// newKey writes a private key, which has no passphrase if that is empty.
func newKey(t *testing.T, file, passphrase string) ssh.PublicKey {
	public, private, err := ed25519.GenerateKey(nil)
	assert.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase))
	}
	key, keyErr := ssh.NewPublicKey(public)
	assert.NoError(t, err, keyErr)
	assert.NoError(t, os.WriteFile(file, pem.EncodeToMemory(block), 0o600))
	return key
}

// startSSHD serves OpenSSH's sshd on loopback, with keys of its own and none of the account's files.
// It returns the engine's ssh:// address and the client's key.
func startSSHD(t *testing.T, w *world.World) (host, keyFile string) {
	dir := testrig.TempDir(t)
	sshd := program(t, "sshd")
	if os.Getuid() == 0 {
		assert.NoError(t, os.MkdirAll("/run/sshd", 0o755)) // the empty directory in which root's sshd confines itself
	}
	keyFile = filepath.Join(dir, "client")
	hostKey := newKey(t, filepath.Join(dir, "host"), "")
	w.Write(dir, "authorized", string(ssh.MarshalAuthorizedKey(newKey(t, keyFile, ""))))
	config := w.Write(dir, "sshd_config", fmt.Sprintf(`HostKey %[1]s/host
AuthorizedKeysFile %[1]s/authorized
AuthenticationMethods publickey
KexAlgorithms curve25519-sha256
StrictModes no
UsePAM no
PermitUserRC no
SetEnv HOME=%[1]s PATH=%[2]s DOCKER_HOST=unix://%[3]s
`, dir, os.Getenv("PATH"), w.Engine.Socket()))
	ctx := t.Context()
	address := serve(t, func(conn *net.TCPConn) {
		socket, err := conn.File()
		if err != nil {
			return
		}
		defer socket.Close()
		session := exec.CommandContext(ctx, sshd, "-i", "-f", config, "-E", filepath.Join(dir, "log"))
		session.Stdin, session.Stdout = socket, socket
		_ = session.Run()
	})
	t.Cleanup(func() {
		if t.Failed() {
			said, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Logf("sshd said:\n%.3000s", said)
		}
	})
	w.Write(w.Home, ".ssh/known_hosts", knownhosts.Line([]string{address}, hostKey)+"\n")
	self, err := account.Current()
	assert.NoError(t, err)
	return "ssh://" + self.Username + "@" + address + w.Engine.Socket(), keyFile
}

// dockerOverSSH has an ssh on PATH that is given its configuration, since OpenSSH takes no notice of HOME.
func dockerOverSSH(t *testing.T) *world.World {
	w := dockerUser(t)
	host, key := startSSHD(t, w)
	config := w.Write(w.Home, ".ssh/config", fmt.Sprintf(`IdentityFile %s
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile %s/.ssh/known_hosts
StrictHostKeyChecking yes
BatchMode yes
`, key, w.Home))
	wrapper := w.Write(w.Home, "bin/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", program(t, "ssh"), config))
	assert.NoError(t, os.Chmod(wrapper, 0o755))
	w.Env["DOCKER_HOST"], w.Env["PATH"] = host, filepath.Dir(wrapper)+":"+w.Env["PATH"]
	return w
}

// podmanOverSSH is rootless, as `podman system connection add` usually is. As root, the bindings would read root's ssh_config.
func podmanOverSSH(t *testing.T) *world.World {
	if engine := testrig.Engine(t); engine.Runtime != "podman" || !engine.Rootless {
		t.Skip("this is a way to reach rootless Podman")
	}
	w := world.Parallel(t)
	host, key := startSSHD(t, w)
	w.Write(w.Home, ".config/containers/podman-connections.json",
		fmt.Sprintf(`{"Connection":{"Connections":{"far":{"URI":%q,"Identity":%q}}}}`, host, key))
	delete(w.Env, "CONTAINER_HOST")
	w.Env["CONTAINER_CONNECTION"] = "far"
	return w
}

func TestPodmanOverSSHNeverTakesAPasswordFromStdin(t *testing.T) {
	w := podmanOverSSH(t)
	w.Env["CONTAINER_HOST"], _ = startSSHD(t, w)
	delete(w.Env, "CONTAINER_CONNECTION")
	shell, locked := w.Adapter, filepath.Join(w.Home, "locked")
	newKey(t, locked, "passphrase")
	for key, want := range map[string]string{"": "no ssh key", locked: "has a passphrase"} {
		w.Env["CONTAINER_SSHKEY"] = key
		assert.Contains(t, w.Run(shell, "finish ran").Want(event.Failure, event.ReasonEngine).Result.Detail, want, "ssh-add")
	}
}
