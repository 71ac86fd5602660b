package engine

import (
	"maps"
	"slices"
	"strings"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// environment is all that a process in the sandbox gets. A later source wins.
func (r *run) environment(fromAdapter map[string]string, withCredential bool) []string {
	env := map[string]string{}
	if r.onHost() {
		maps.Copy(env, r.hostEnvironment())
	} else {
		maps.Copy(env, r.containerEnvironment())
	}
	maps.Copy(env, r.traceVariables())
	maps.Copy(env, fromAdapter)
	maps.Copy(env, r.Env)
	if withCredential { // which only the harness is
		env[blockedVariable] = r.blockedFile()
	}
	if !withCredential && r.auth.value != "" {
		// A placeholder such as "local" is no secret, and is part of PATH.
		isSecret := r.secrets.Text(r.auth.value) != r.auth.value
		maps.DeleteFunc(env, func(_, value string) bool {
			return value == r.auth.value || isSecret && strings.Contains(value, r.auth.value)
		})
	}
	entries := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

func (r *run) containerEnvironment() map[string]string {
	env := map[string]string{"PATH": defaultPath}
	for _, entry := range r.image.Env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	env["HOME"], env["USER"], env["PWD"] = homePath, "agent", workspacePath
	// Under deny too: a refusal that names the host beats a resolver error.
	for name, value := range map[string]string{
		"HTTP_PROXY": "http://" + proxyAddress, "HTTPS_PROXY": "http://" + proxyAddress, "NO_PROXY": "localhost,127.0.0.1,::1",
	} {
		env[name], env[strings.ToLower(name)] = value, value
	}
	r.addTrustVariables(env)
	return env
}
