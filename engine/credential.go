package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/text/redact"
)

const authAPIKey = "api_key"

var (
	secretName   = regexp.MustCompile(`(?i)token|key|secret|passw|credential`)
	pathName     = regexp.MustCompile(`(?i)(file|path|dir|credentials)$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// hide keeps a secret out of all that the run shows and stores, even if another plugin has to finish it.
func (p *plan) hide(secret string) {
	secret = strings.TrimSpace(secret)
	if p.secrets.Add(secret); p.secrets.Text(secret) == secret {
		return // too short to be one
	}
	if p.fingerprints == nil {
		p.fingerprints = map[fingerprint]bool{}
	}
	p.fingerprints[fingerprintOf([]byte(secret))] = true
}

// noteSecrets runs first, so that no error about the request can hold one.
func (p *plan) noteSecrets() {
	p.hide(p.Credential)
	for name, value := range p.Caller.Variables {
		// The rest are there because the adapter or the request takes a credential from them.
		if name == p.CredentialEnv || !slices.Contains(request.HostVariables(), name) {
			p.hide(value)
		}
	}
	for name, value := range p.Env {
		if looksSecret(name, value) {
			p.hide(value)
		}
	}
	for _, values := range []map[string]string{p.Env, p.Config, p.Caller.Variables} {
		for name, value := range values {
			for _, password := range passwordsIn(name, value) {
				p.hide(password)
			}
		}
	}
}

// passwordsIn takes the value for a URL, of which a proxy's needs no scheme.
func passwordsIn(name, value string) []string {
	if strings.HasSuffix(strings.ToLower(name), "_proxy") {
		value = proxyURL(value)
	}
	return redact.URLPasswords(value)
}

func looksSecret(name, value string) bool {
	// KEY_FILE=/a/path is no secret, but a key in base64 can start with a slash too.
	isPath := pathName.MatchString(name) && strings.HasPrefix(value, "/")
	return secretName.MatchString(name) && !isPath
}

// credential is how a run logs in.
type credential struct {
	mode, provider string
	variables      []string // those that could have held the value
	value, from    string
}

// chooseCredential picks the auth mode and the provider, and the one value that they are given.
func (p *plan) chooseCredential() (err error) {
	lookup := func(name string) string { return strings.TrimSpace(cmp.Or(p.Env[name], p.Caller.Variables[name])) }
	given := credential{value: strings.TrimSpace(p.Credential), from: "the request"}
	if given.value == "" && p.CredentialEnv != "" {
		if given.value, given.from = lookup(p.CredentialEnv), p.CredentialEnv; given.value == "" {
			if !variableName.MatchString(p.CredentialEnv) { // probably the key itself, so do not repeat it
				return errors.New("--credential-env takes the name of a variable, not its value: leave out the $")
			}
			return fmt.Errorf("--credential-env names a variable that is not set: export %s first", p.CredentialEnv)
		}
	}
	atHand := func(mode string) (c credential, err error) {
		c = given
		c.mode = mode
		c.provider, c.variables, err = p.adapter.ChooseProvider(mode, p.Config, func(name string) bool {
			return given.value == "" && lookup(name) != "" || name == p.CredentialEnv
		})
		for _, name := range c.variables {
			if c.value == "" {
				c.value, c.from = lookup(name), name
			}
		}
		return c, err
	}
	key, _ := atHand(authAPIKey) // its error counts only if this mode is chosen
	mode, err := p.adapter.ChooseAuth(p.Auth, key.value != "")
	if err != nil {
		return err
	}
	if p.auth, err = atHand(mode); err != nil {
		return err
	}
	p.hide(p.auth.value)
	// A guess would send the key to the wrong company.
	if given.value != "" && len(p.adapter.Spec.Auth.Modes[mode].Providers) > 1 && p.Config["provider"] == "" && !slices.Contains(p.auth.variables, p.CredentialEnv) {
		return fmt.Errorf("adapter %s serves several providers: say whose key this is with --config provider=NAME", p.adapter.ID)
	}
	return nil
}

// findCredential says what the harness will log in with, or what the user could provide.
func (p *plan) findCredential() (string, error) {
	if p.auth.value != "" {
		return cmp.Or(p.auth.mode, authAPIKey) + ", from " + p.auth.from, nil
	}
	for _, name := range p.launch.CredentialPaths {
		if _, err := os.Stat(filepath.Join(p.Caller.Home, name)); err == nil && p.Caller.Home != "" {
			return p.auth.mode + ", from ~/" + name, nil
		}
	}
	if p.auth.mode == "" || len(p.auth.variables)+len(p.launch.CredentialPaths) == 0 {
		return "none is needed", nil
	}
	var ways []string
	modes := p.adapter.Spec.Auth.Modes
	for _, mode := range slices.Sorted(maps.Keys(modes)) {
		if p.Auth != "" && p.Auth != mode {
			continue
		}
		variables := p.adapter.CredentialEnv(mode)
		if p.Config["provider"] != "" {
			_, variables, _ = p.adapter.ChooseProvider(mode, p.Config, func(string) bool { return false })
		}
		// Only a key is picked up unasked, besides the default.
		flag := map[bool]string{true: " and add --auth " + mode}[mode != p.auth.mode && mode != authAPIKey]
		if len(variables) > 0 {
			ways = append(ways, "set "+strings.Join(variables, " or ")+flag)
		}
		if paths := modes[mode].CredentialPaths; len(paths) > 0 {
			ways = append(ways, "log in so that ~/"+paths[0]+" exists"+flag)
		}
	}
	return "", fmt.Errorf("%s has no credential: %s", p.adapter.ID, strings.Join(ways, "; or "))
}
