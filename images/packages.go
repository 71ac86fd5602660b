package images

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/images/pkgname"
)

const maxPackages = 200

// installPackages takes the names as its arguments, so no name is ever part of a command's text.
const installPackages = `has() { command -v $1 >/dev/null; }; ` +
	`if has apt-get; then apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@" && rm -rf /var/lib/apt/lists/*; ` +
	`elif has apk; then apk add --no-cache "$@"; ` +
	`elif has zypper; then zypper --non-interactive install --no-recommends "$@" && zypper clean --all; ` +
	`elif tool=$(command -v dnf || command -v microdnf || command -v yum); then $tool install -y ${SSL_CERT_FILE:+--setopt=sslcacert=$SSL_CERT_FILE} "$@" && $tool clean all; ` +
	`else echo The base image has no apt-get, apk, zypper, dnf or yum to add packages with. >&2; exit 1; fi`

// addHarness is the line of a bundled recipe after which the base is checked for what the harness needs.
const addHarness = "\nCOPY --from=harness /opt/harness /opt/harness\n"

// WithPackages returns the recipe with packages of its base's distribution. Their order does not change the hash.
func (r *Recipe) WithPackages(names []string) (*Recipe, error) {
	switch {
	case len(names) == 0:
		return r, nil
	case len(names) > maxPackages:
		return nil, fmt.Errorf("there are more than %d packages: put them in a base image", maxPackages)
	case r.FromScratch():
		return nil, errors.New("the adapter's image is built on no distribution, so it takes no packages: add --base-image")
	}
	for _, name := range names {
		if err := pkgname.Check(name); err != nil {
			return nil, fmt.Errorf("package %.60q: %w", name, err)
		}
	}
	step := bytes.NewBufferString("RUN ")
	encoder := json.NewEncoder(step)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(append([]string{"/bin/sh", "-c", installPackages, "packages"}, slices.Compact(slices.Sorted(slices.Values(names)))...)); err != nil {
		return nil, err
	}
	if r.bundled && strings.Contains(r.dockerfile, addHarness) {
		return r.withText(strings.Replace(r.dockerfile, addHarness, addHarness+step.String(), 1))
	}
	return r.withText(strings.TrimSuffix(r.dockerfile, "\n") + "\nUSER root\n" + step.String())
}

// withText returns the recipe with another Dockerfile, which uses the same files.
func (r *Recipe) withText(dockerfile string) (_ *Recipe, err error) {
	changed := *r
	changed.dockerfile = dockerfile
	changed.plan, err = newPlan(dockerfile)
	return &changed, err
}
