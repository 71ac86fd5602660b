package images

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

// maxConfigBytes bounds what a registry can make this process hold.
const maxConfigBytes = 4 << 20

// Describe reads an image's configuration from its registry, for a cluster, which has no engine to ask.
// The result's ID is a reference by digest, so that a node runs the very image that was described.
func Describe(ctx context.Context, ref, arch string, authFiles []string) (store.Image, error) {
	named, err := parseRef(ref)
	if err != nil {
		return store.Image{}, err
	}
	login, loginErr := findLogin(ctx, authFiles, named)
	image, err := describe(ctx, named, arch, login)
	if err == nil {
		return image, nil
	}
	said := strings.Join(strings.Fields(scrubber(login).Replace(termtext.Strip(err.Error()))), " ")
	why := refusal{registry: reference.Domain(named), words: strings.ToLower(strings.ReplaceAll(said, reference.Path(named), ""))}
	if why.denied() && loginErr != nil {
		said = "access was denied, and your login could not be read: " + loginErr.Error()
	} else if why.denied() {
		said = "access was denied: check the name, and if the image is private " + why.logIn() + " (" + said + ")"
	}
	return store.Image{}, fmt.Errorf("this machine cannot read %s from its registry: %.600s", named, said)
}

func describe(ctx context.Context, named reference.Named, arch string, login store.Login) (none store.Image, err error) {
	ref, err := name.ParseReference(named.String())
	if err != nil {
		return none, err
	}
	auth, transport := authn.Anonymous, remote.DefaultTransport
	if login != (store.Login{}) {
		auth = authn.FromConfig(authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken})
		transport = encrypted{transport}
	}
	found, err := remote.Get(ref, remote.WithContext(ctx), remote.WithAuth(auth), remote.WithTransport(transport),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
	if err != nil {
		return none, err
	}
	image, err := found.Image()
	if err != nil {
		return none, err
	}
	if manifest, err := image.Manifest(); err != nil {
		return none, err
	} else if size := manifest.Config.Size; size <= 0 || size > maxConfigBytes {
		return none, fmt.Errorf("its configuration has %d bytes, and the limit is %d MiB", size, maxConfigBytes>>20)
	}
	file, err := image.ConfigFile()
	if err != nil {
		return none, err
	}
	config := file.Config
	return store.Image{
		ID: named.Name() + "@" + found.Digest.String(), Arch: file.Architecture, Env: config.Env, Labels: config.Labels,
		Entrypoint: config.Entrypoint, Cmd: config.Cmd, WorkingDir: config.WorkingDir,
	}, nil
}

// encrypted keeps a login off the network in the clear. The library would try plain HTTP with any private address.
type encrypted struct{ http.RoundTripper }

func (t encrypted) RoundTrip(r *http.Request) (*http.Response, error) {
	if host := r.URL.Hostname(); r.URL.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("your login is not sent to %s without TLS", r.URL.Host)
	}
	return t.RoundTripper.RoundTrip(r)
}
