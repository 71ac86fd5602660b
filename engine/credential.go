package engine

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/engine/request"
)

const authAPIKey = "api_key"

var (
	secretName   = regexp.MustCompile(`(?i)token|key|secret|passw|credential`)
	pathName     = regexp.MustCompile(`(?i)(file|path|dir|credentials)$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// noteSecrets runs first, so that no error about the request can hold one.
func (p *plan) noteSecrets() {
	p.secrets.Add(p.Credential)
	for name, value := range p.Caller.Variables {
		// The rest are there because the adapter or the request takes a credential from them.
		if name == p.CredentialEnv || !slices.Contains(request.HostVariables(), name) {
			p.secrets.Add(value)
		}
	}
	for name, value := range p.Env {
		// KEY_FILE=/a/path is no secret, but a key in base64 can start with a slash too.
		isPath := pathName.MatchString(name) && strings.HasPrefix(value, "/")
		if secretName.MatchString(name) && !isPath {
			p.secrets.Add(value)
		}
		if address, err := url.Parse(value); err == nil {
			password, _ := address.User.Password()
			p.secrets.Add(password)
		}
	}
}

// chooseCredential picks the auth mode, and the one value that the mode is given.
func (p *plan) chooseCredential() (mode, credential string, err error) {
	given := strings.TrimSpace(p.Credential)
	if given == "" && p.CredentialEnv != "" {
		if given = strings.TrimSpace(p.Caller.Variables[p.CredentialEnv]); given == "" {
			if !variableName.MatchString(p.CredentialEnv) { // probably the key itself, so do not repeat it
				return "", "", errors.New("--credential-env takes the name of a variable, not its value: leave out the $")
			}
			return "", "", fmt.Errorf("--credential-env names a variable that is not set: export %s first", p.CredentialEnv)
		}
	}
	atHand := func(mode string) string {
		for _, name := range p.adapter.CredentialEnv(mode) {
			if value := strings.TrimSpace(p.Caller.Variables[name]); given == "" && value != "" {
				return value
			}
		}
		return given
	}
	if mode, err = p.adapter.ChooseAuth(p.Auth, atHand(authAPIKey) != ""); err != nil {
		return "", "", err
	}
	credential = atHand(mode)
	p.secrets.Add(credential)
	return mode, credential, nil
}
