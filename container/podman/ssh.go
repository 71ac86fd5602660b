package podman

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/paddock-run/paddock/container"
)

const agentWait = 10 * time.Second

// checkSSHKey refuses an ssh:// endpoint for which Podman's bindings would ask for a password. They
// read it from stdin, where they would find a line of the task, and send that to the server.
func checkSSHKey(endpoint container.Endpoint) error {
	address, _ := url.Parse(endpoint.Host) // the bindings explain a bad one
	if address == nil || address.Scheme != "ssh" {
		return nil
	}
	if _, given := address.User.Password(); given {
		return nil
	}
	if endpoint.SSHIdentity == "" {
		if !agentHasKeys() {
			return errors.New("there is no ssh key to log in with: name one in CONTAINER_SSHKEY or in the connection, or add one with ssh-add")
		}
		return nil
	}
	key, _ := os.ReadFile(endpoint.SSHIdentity) // and an unreadable key
	if _, err := ssh.ParsePrivateKey(key); errors.As(err, new(*ssh.PassphraseMissingError)) {
		return fmt.Errorf("the ssh key %s has a passphrase: add it with ssh-add, and name no key", endpoint.SSHIdentity)
	}
	return nil
}

func agentHasKeys() bool {
	conn, err := net.DialTimeout("unix", os.Getenv("SSH_AUTH_SOCK"), agentWait)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(agentWait))
	keys, _ := agent.NewClient(conn).List()
	return len(keys) > 0
}
