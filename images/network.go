package images

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/text/redact"
)

// Network is how a build's steps get out of a company's network. None of it is in the image's hash or its files.
type Network struct {
	// HTTPProxy and HTTPSProxy are URLs, which may hold a login.
	HTTPProxy, HTTPSProxy, NoProxy string
	// CACerts is PEM text with roots to trust beside this machine's.
	CACerts string
	// NPMMirror is the URL of a registry for npm. It is in the image's history, so it must hold no login.
	NPMMirror string
	// Hint ends the error of a build that fails.
	Hint string
}

const (
	// A step finds each of a build's secrets here.
	secretsDir          = "/run/"
	rootsFile, aptFile  = "paddock-roots.pem", "paddock-apt.conf"
	maxBuildSecretBytes = 500 << 10 // BuildKit's limit
)

var (
	rootsVariables = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"}
	machineRoots   = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
	runKeyword     = regexp.MustCompile(`(?i)^\s*RUN`)
)

// addTo gives the network to every step of a build.
func (n Network) addTo(build *store.Build) error {
	build.Args = map[string]string{}
	var declared []string
	declare := func(name, value string) { build.Args[name], declared = value, append(declared, name) }
	if n.NPMMirror != "" {
		declare("NPM_CONFIG_REGISTRY", n.NPMMirror)
	}
	if n.CACerts != "" {
		if len(n.CACerts) > maxBuildSecretBytes {
			return errors.New("a build takes at most 500 KiB of certificates: give --ca-file only your own authorities")
		}
		build.Secrets = map[string][]byte{rootsFile: n.roots(), aptFile: fmt.Appendf(nil, "Acquire::https::CaInfo %q;\n", secretsDir+rootsFile)}
		declare("APT_CONFIG", secretsDir+aptFile)
		for _, name := range rootsVariables {
			declare(name, secretsDir+rootsFile)
		}
	}
	p, err := newPlanner(string(build.Dockerfile))
	if err != nil {
		return err
	}
	if n.HTTPProxy != "" || n.HTTPSProxy != "" {
		// Both engines keep these out of the history, unless the Dockerfile declares them. Such a one gets no value.
		for name, value := range map[string]string{"HTTP_PROXY": n.HTTPProxy, "HTTPS_PROXY": n.HTTPSProxy, "NO_PROXY": n.NoProxy} {
			for _, spelling := range []string{name, strings.ToLower(name)} {
				if value != "" && (len(redact.URLPasswords(value)) == 0 || !p.declares(spelling)) {
					build.Args[spelling] = value
				}
			}
		}
	}
	build.Dockerfile = []byte(p.withStepInputs(declared, slices.Sorted(maps.Keys(build.Secrets))))
	return nil
}

// roots has this machine's too, since most tools take a file of roots in place of their own.
func (n Network) roots() []byte {
	for _, file := range machineRoots {
		if usual, err := os.ReadFile(file); err == nil && len(n.CACerts)+len(usual) <= maxBuildSecretBytes {
			return append([]byte(n.CACerts), usual...)
		}
	}
	return []byte(n.CACerts)
}

// passwords returns what must not be in a build's output.
func (n Network) passwords() *redact.Set {
	secrets := new(redact.Set)
	for _, password := range slices.Concat(redact.URLPasswords(n.HTTPProxy), redact.URLPasswords(n.HTTPSProxy)) {
		secrets.Add(password)
	}
	return secrets
}

// declares reports whether an ARG names the argument.
func (p *planner) declares(name string) bool {
	args := slices.Clone(p.globals)
	for _, stage := range p.stages {
		for _, command := range stage.Commands {
			if arg, ok := command.(*instructions.ArgCommand); ok {
				args = append(args, *arg)
			}
		}
	}
	return slices.ContainsFunc(args, func(command instructions.ArgCommand) bool {
		return slices.ContainsFunc(command.Args, func(arg instructions.KeyValuePairOptional) bool { return arg.Key == name })
	})
}

// withStepInputs returns the Dockerfile with the arguments declared in each stage, and the secrets mounted in each step.
func (p *planner) withStepInputs(args, secrets []string) string {
	var mounts string
	for _, id := range secrets {
		mounts += fmt.Sprintf(" --mount=type=secret,id=%s,target=%s,mode=0444 ", id, secretsDir+id)
	}
	for _, stage := range p.stages {
		from := p.linesAt(stage.Location)
		for _, name := range args {
			from[len(from)-1] += "\nARG " + name
		}
		for _, command := range stage.Commands {
			if _, isRun := command.(*instructions.RunCommand); isRun {
				first := &p.linesAt(command.Location())[0]
				*first = runKeyword.ReplaceAllString(*first, "${0}"+mounts)
			}
		}
	}
	return strings.Join(p.lines, "\n")
}

const nodeArg = "NODE_IMAGE"

// WithNode returns a bundled recipe that runs npm in ref. Any other stays as it is, since ref may hold the user's login to a mirror.
func (r *Recipe) WithNode(ref string) (*Recipe, error) {
	image, err := Normalize(ref)
	if err != nil || !r.bundled {
		return r, err
	}
	text, found, err := withArg(r.dockerfile, nodeArg, image)
	if !found {
		return r, err
	}
	return r.withText(text)
}
