// Package authfiles names the files in which Docker and Podman keep registry logins.
// It imports no SDK, so that a client can fill in a request with it.
//
// Deprecated: This package is not part of paddock's API. Use package plugin.
package authfiles

import "path/filepath"

// Find returns the absolute paths of the user's login files, the preferred one first.
// It does not check that they exist.
func Find(getenv func(string) string) []string {
	var files []string
	add := func(variable string, below ...string) bool {
		value := getenv(variable)
		if value == "" {
			return false
		}
		if file, err := filepath.Abs(filepath.Join(value, filepath.Join(below...))); err == nil {
			files = append(files, file)
		}
		return true
	}
	add("REGISTRY_AUTH_FILE")
	add("XDG_RUNTIME_DIR", "containers", "auth.json")
	if !add("XDG_CONFIG_HOME", "containers", "auth.json") {
		add("HOME", ".config", "containers", "auth.json")
	}
	if !add("DOCKER_CONFIG", "config.json") {
		add("HOME", ".docker", "config.json")
	}
	return files
}
