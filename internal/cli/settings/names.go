package settings

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/paddock-run/paddock/adapters"
)

// The shapes that Kubernetes gives names. Their lengths are left to the cluster to judge.
const (
	dnsLabel     = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	dnsSubdomain = dnsLabel + `(\.` + dnsLabel + `)*`
	labelWord    = `[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?`
)

var (
	labelKey   = regexp.MustCompile(`^(` + dnsSubdomain + `/)?` + labelWord + `$`)
	labelValue = regexp.MustCompile(`^(` + labelWord + `)?$`)

	parseContext    = matching(`.+`, "give a name from `kubectl config get-contexts`")
	parseNamespace  = matching(dnsLabel, "give one name, of lower-case letters, digits and dashes")
	parseObjectName = matching(dnsSubdomain, "give one name, of lower-case letters, digits, dashes and dots")
)

func matching(pattern, fix string) func(string) (string, error) {
	return func(text string) (string, error) {
		if ok, _ := regexp.MatchString(`^(`+pattern+`)$`, text); !ok {
			return "", errors.New(fix)
		}
		return text, nil
	}
}

func oneOf(values ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(values, text) {
			return "", errors.New(adapters.Choices(text, values))
		}
		return text, nil
	}
}

// ParseFiles reads how files get to a sandbox.
func ParseFiles(text string) (string, error) { return oneOf("shared", "copied")(text) }

// ParseRegistry wants a host, since a bare name would send an image to Docker Hub.
func ParseRegistry(text string) (string, error) {
	text = strings.TrimSuffix(text, "/")
	if _, err := reference.ParseNamed(text + "/name"); err != nil {
		return "", errors.New("give a host and perhaps a path in lower case, with no scheme or tag, such as registry.example.com/team")
	}
	return text, nil
}

func parseImage(text string) (string, error) {
	named, err := reference.ParseDockerRef(strings.TrimSpace(text))
	if err != nil {
		return "", errors.New("write [REGISTRY/]NAME[:TAG][@DIGEST], with NAME in lower case")
	}
	return named.String(), nil
}

func parseToleration(text string) (string, error) {
	taint, effect, hasEffect := strings.Cut(text, ":")
	if key, value, _ := strings.Cut(taint, "="); !labelKey.MatchString(key) || !labelValue.MatchString(value) {
		return "", errors.New("give one taint as KEY[=VALUE][:EFFECT], such as dedicated=agents:NoSchedule")
	}
	if _, err := oneOf("NoSchedule", "PreferNoSchedule", "NoExecute")(effect); hasEffect && err != nil {
		return "", err
	}
	return text, nil
}
