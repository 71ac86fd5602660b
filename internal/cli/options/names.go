package options

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/distribution/reference"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/netpolicy/rule"
)

// These are the forms of names in Kubernetes. The cluster checks their lengths.
const (
	dnsLabel     = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	dnsSubdomain = dnsLabel + `(\.` + dnsLabel + `)*`
	labelWord    = `[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?`
	labelKey     = `(` + dnsSubdomain + `/)?` + labelWord
	labelValue   = `=(` + labelWord + `)?`
)

var (
	contextName    = checked(matching(`.+`, "give a name from `kubectl config get-contexts`"))
	namespaceName  = checked(matching(dnsLabel, "give one name, of lower-case letters, digits and dashes"))
	objectName     = checked(matching(dnsSubdomain, "give one name, of lower-case letters, digits, dashes and dots"))
	parseNodeLabel = matching(labelKey+labelValue, "give one label and its value, such as kubernetes.io/arch=amd64")
	parseTaint     = matching(labelKey+`(`+labelValue+`)?`, "give one taint as KEY[=VALUE][:EFFECT], such as dedicated=agents:NoSchedule")

	forward = syntax[request.Forward]{parseForward, func(f request.Forward) string {
		return fmt.Sprintf("%d:%s", f.Port, net.JoinHostPort(f.Host, strconv.Itoa(f.HostPort)))
	}}
)

func matching(pattern, fix string) func(string) (string, error) {
	return func(text string) (string, error) {
		if ok, _ := regexp.MatchString(`^(`+pattern+`)$`, text); !ok {
			return "", errors.New(fix)
		}
		return text, nil
	}
}

func parseToleration(text string) (string, error) {
	taint, effect, hasEffect := strings.Cut(text, ":")
	_, err := parseTaint(taint)
	if err == nil && hasEffect {
		_, err = oneOf("NoSchedule", "PreferNoSchedule", "NoExecute")(effect)
	}
	return text, err
}

// parseRegistry wants a host, since a bare name would send an image to Docker Hub.
func parseRegistry(text string) (string, error) {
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

func parseRule(text string) (string, error) {
	parsed, err := rule.Parse(text)
	if err != nil {
		return "", err
	}
	return parsed.String(), nil
}

func checkHostAddress(pair string) (string, error) {
	name, address, _ := strings.Cut(pair, ":")
	if _, err := netip.ParseAddr(strings.Trim(address, "[]")); err != nil {
		return "", errors.New("give the name an IP address, such as 10.0.0.5")
	}
	_, err := rule.ParseHost(name)
	return pair, err
}

func parseForward(text string) (request.Forward, error) {
	inside, target, _ := strings.Cut(text, ":")
	host, outside, err := net.SplitHostPort(target)
	port, portErr := ParseCount[int](inside)
	hostPort, hostPortErr := ParseCount[int](outside)
	if errors.Join(err, portErr, hostPortErr) != nil {
		return request.Forward{}, errors.New("give the sandbox's port and then the service, such as 5432:localhost:5432")
	}
	return request.Forward{Port: port, Host: host, HostPort: hostPort}, nil
}

func checkForward(text string) (string, error) {
	f, err := parseForward(text)
	if err != nil {
		return "", err
	}
	if max(f.Port, f.HostPort) > math.MaxUint16 {
		return "", errors.New("a port is from 1 to 65535")
	}
	host, err := rule.ParseHost(f.Host)
	f.Host = host.String()
	return forward.format(f), err
}
