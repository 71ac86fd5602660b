package engine

import (
	"fmt"
	"regexp"
	"strings"
)

const authAPIKey = "api_key"

var secretName = regexp.MustCompile(`(?i)token|key|secret|passw|credential`)

// noteSecrets runs first, so that no error about the request can hold one.
func (p *plan) noteSecrets() {
	p.secrets.Add(p.Credential)
	p.secrets.Add(p.Caller.Variables[p.CredentialEnv])
	for name, value := range p.Env {
		if secretName.MatchString(name) && !strings.HasPrefix(value, "/") { // KEY_FILE=/a/path is no secret
			p.secrets.Add(value)
		}
	}
}

// chooseCredential picks the auth mode, and the one value that the mode is given.
func (p *plan) chooseCredential() (mode, credential string, err error) {
	given := strings.TrimSpace(p.Credential)
	if given == "" && p.CredentialEnv != "" {
		if given = strings.TrimSpace(p.Caller.Variables[p.CredentialEnv]); given == "" {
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
