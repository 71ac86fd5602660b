package adapters

import (
	"fmt"
	"slices"
	"strings"
)

const (
	modeAPIKey       = "api_key"
	modeSubscription = "subscription"
)

// ChooseAuth returns the requested mode; else api_key if a key is at hand; else
// the adapter's default. It returns "" for an adapter that has no auth block.
func (a *Adapter) ChooseAuth(requested string, haveKey bool) (string, error) {
	modes := a.Spec.Auth.Modes
	if len(modes) == 0 {
		return "", nil
	}
	if requested != "" {
		if _, ok := modes[requested]; !ok {
			return "", fmt.Errorf("adapter %s has no auth mode %q: use --auth %s", a.ID, requested, strings.Join(sortedKeys(modes), " or "))
		}
		return requested, nil
	}
	if _, ok := modes[modeAPIKey]; ok && haveKey {
		return modeAPIKey, nil
	}
	return a.Spec.Auth.Default, nil
}

// CredentialEnv returns the host variables that may hold a mode's key or login
// token, in order of preference. Unless they are declared, those of api_key,
// and of an adapter with no auth block, are the variables that the harness gets
// the bare credential in. For a mode with providers it lists those of them all,
// so read the key from what [Adapter.ChooseProvider] returns instead.
func (a *Adapter) CredentialEnv(mode string) []string {
	providers := a.Spec.Auth.Modes[mode].Providers
	if len(providers) == 0 {
		return a.credentialEnv(mode, Provider{})
	}
	var names []string
	for _, provider := range providers.names() {
		for _, name := range a.credentialEnv(mode, providers[provider]) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (a *Adapter) credentialEnv(mode string, provider Provider) []string {
	m, declared := a.Spec.Auth.Modes[mode]
	if provider.CredentialEnv != nil {
		return slices.Clone(provider.CredentialEnv)
	}
	if m.CredentialEnv != nil {
		return slices.Clone(m.CredentialEnv)
	}
	if len(a.Spec.Auth.Modes) > 0 && (mode != modeAPIKey || !declared) {
		return nil
	}
	var names []string
	for _, env := range []map[string]string{provider.Env, m.Env, a.Spec.Launch.Env} {
		for _, name := range sortedKeys(env) {
			if env[name] == "{"+varCredential+"}" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
