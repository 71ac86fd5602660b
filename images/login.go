package images

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/credentials"
	helpers "github.com/docker/docker-credential-helpers/credentials"

	"github.com/paddock-run/paddock/images/store"
)

// hubKey is the name under which Docker files a Docker Hub login.
const hubKey = "https://index.docker.io/v1/"

// findLogin returns the first login for the image, or else the errors met on the way.
// They never quote a file or a helper's output, which may hold a password.
func findLogin(ctx context.Context, files []string, image reference.Named) (store.Login, error) {
	var problems error
	for _, file := range files {
		login, err := readLogin(ctx, file, image)
		if login.Password != "" || login.IdentityToken != "" {
			login.Registry = reference.Domain(image)
			return login, nil
		}
		problems = errors.Join(problems, err)
	}
	return store.Login{}, problems
}

func readLogin(ctx context.Context, file string, image reference.Named) (store.Login, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return store.Login{}, nil
	} else if err != nil {
		return store.Login{}, err
	}
	logins, err := config.LoadFromReader(bytes.NewReader(bytes.TrimPrefix(data, []byte(byteOrderMark))))
	if err != nil {
		return store.Login{}, fmt.Errorf("%s is not a valid login file: remove it and log in again", file)
	}
	registry := reference.Domain(image)
	server := registry
	if registry == "docker.io" {
		server = hubKey
	}
	if helper := cmp.Or(logins.CredentialHelpers[server], logins.CredentialHelpers[registry], logins.CredentialsStore); helper != "" {
		return askHelper(ctx, "docker-credential-"+helper, server)
	}
	auth := logins.AuthConfigs[loginKey(logins, image, server)]
	return store.Login{Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken}, nil
}

// loginKey picks the closest entry. Podman's keys may name a namespace; Docker's may be URLs.
func loginKey(logins *configfile.ConfigFile, image reference.Named, server string) string {
	for key := image.Name(); key != "."; key = path.Dir(key) {
		if _, ok := logins.AuthConfigs[key]; ok {
			return key
		}
	}
	for key := range logins.AuthConfigs {
		if strings.Contains(key, "://") && credentials.ConvertToHostname(key) == credentials.ConvertToHostname(server) {
			return key
		}
	}
	return server
}

// askHelper runs a credential helper. docker/cli's own call takes no context, and a helper may
// wait for ever on a locked keyring.
func askHelper(ctx context.Context, program, server string) (store.Login, error) {
	command := exec.CommandContext(ctx, program, "get")
	command.Stdin = strings.NewReader(server)
	command.WaitDelay = time.Second
	output, err := command.Output()
	if helpers.IsErrCredentialsNotFoundMessage(strings.TrimSpace(string(output))) {
		return store.Login{}, nil
	}
	if err != nil {
		return store.Login{}, fmt.Errorf("check that %s is installed and unlocked: %w", program, err)
	}
	var answer helpers.Credentials
	if json.Unmarshal(output, &answer) != nil {
		return store.Login{}, fmt.Errorf("%s did not answer with a login: log in again", program)
	}
	if answer.Username == "<token>" {
		return store.Login{IdentityToken: answer.Secret}, nil
	}
	return store.Login{Username: answer.Username, Password: answer.Secret}, nil
}

// scrubber hides a login that a registry repeats in its answer.
func scrubber(login store.Login) *strings.Replacer {
	const hidden = "[redacted]"
	var pairs []string
	if login.Password != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
		pairs = append(pairs, basic, hidden, login.Password, hidden)
	}
	if login.IdentityToken != "" {
		pairs = append(pairs, login.IdentityToken, hidden)
	}
	return strings.NewReplacer(pairs...)
}
