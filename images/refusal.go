package images

import (
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// refusal is a failed pull or push. Engines pass on a registry's errors only as text.
type refusal struct {
	image    reference.Named
	registry string
	said     string // to end a message with
	words    string // to search: without the image's name, which could be any word
}

func newRefusal(image reference.Named, said string) refusal {
	return refusal{
		image:    image,
		registry: reference.Domain(image),
		said:     fmt.Sprintf("(the engine said: %.600s)", strings.Join(strings.Fields(said), " ")),
		words:    strings.ToLower(strings.ReplaceAll(said, reference.Path(image), "")),
	}
}

func (r refusal) mentions(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(r.words, phrase) })
}

func (r refusal) limited() bool { return r.mentions("toomanyrequests", "too many requests") }

func (r refusal) denied() bool {
	return r.mentions("unauthorized", "access denied", "is denied", "denied:", "forbidden", "authentication required", "no basic auth", "invalid username")
}

func (r refusal) unreachable() bool {
	return r.mentions("dial tcp", "no such host", "timeout", "connection re", "unreachable", "x509", "tls:", "http response to https", "pinging")
}

func (r refusal) logIn() string {
	return fmt.Sprintf("run `docker login %s` or `podman login %[1]s`", r.registry)
}

func (r refusal) cannotReach() error {
	return fmt.Errorf("cannot reach the registry %s for %s: check its address and the engine's network, proxy and certificates %s", r.registry, r.image, r.said)
}
