package secret

import (
	"regexp"
	"strings"

	"github.com/paddock-run/paddock/internal/text/redact"
)

var (
	secretName = regexp.MustCompile(`(?i)token|key|secret|passw|credential`)
	pathName   = regexp.MustCompile(`(?i)(file|path|dir|credentials)$`)
)

// Likely guesses by its name whether an environment variable holds a secret.
func Likely(name, value string) bool {
	// KEY_FILE=/a/path is no secret, but a key in base64 can start with a slash too.
	isPath := pathName.MatchString(name) && strings.HasPrefix(value, "/")
	return secretName.MatchString(name) && !isPath
}

// PasswordsIn takes the value for a URL, of which a proxy's needs no scheme.
func PasswordsIn(name, value string) []string {
	if strings.HasSuffix(strings.ToLower(name), "_proxy") {
		value = ProxyURL(value)
	}
	return redact.URLPasswords(value)
}

// ProxyURL makes a proxy's address fit for [url.Parse].
func ProxyURL(proxy string) string {
	if proxy = strings.TrimSpace(proxy); !strings.Contains(proxy, "://") {
		proxy = "//" + proxy
	}
	return proxy
}
