package plan

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/paddock-run/paddock/engine/internal/secret"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/internal/netutil"
)

// noBuildProxy is the [request.Request.BuildProxy] of a build that goes out directly.
const noBuildProxy = "none"

// planBuild adds to the image's recipe what the request asks for, and settles how its steps reach the network.
func (d *draft) planBuild() (err error) {
	image := &d.Sandbox.Image
	switch {
	case d.Sandbox.OnHost:
		return nil
	case image.Ref != "" && len(d.req.Packages) > 0:
		return fmt.Errorf("--package adds to an image that paddock builds, and %s is run as it is: put the packages in it, or use --base-image with an adapter that builds its image", image.Ref)
	case image.Ref != "":
		return nil
	}
	if d.req.NodeImage != "" {
		if image.Recipe, err = image.Recipe.WithNode(d.req.NodeImage); err != nil {
			return fmt.Errorf("--node-image: %w", err)
		}
	}
	if image.Recipe, err = image.Recipe.WithPackages(d.req.Packages); err != nil {
		return err
	}
	if d.req.NPMMirror != "" {
		if err := netutil.CheckPlainURL(d.req.NPMMirror); err != nil {
			return fmt.Errorf("--npm-mirror: %w", err)
		}
	}
	if err := d.checkTrust(); err != nil {
		return err
	}
	image.Network = images.Network{CACerts: d.req.CACerts, NPMMirror: d.req.NPMMirror}
	return d.planBuildProxy(&image.Network)
}

func (d *draft) planBuildProxy(network *images.Network) error {
	if d.req.BuildProxy == noBuildProxy {
		return nil
	}
	var chosen *url.URL
	if d.req.BuildProxy != "" {
		if err := netutil.CheckPlainURL(d.req.BuildProxy); err != nil {
			return errors.New("--build-proxy: give none, or a URL such as http://proxy.example.com:3128, and keep the login in HTTPS_PROXY")
		}
		chosen, _ = url.Parse(d.req.BuildProxy)
	}
	forSteps := func(address string) string {
		own, err := url.Parse(secret.ProxyURL(strings.TrimSpace(address)))
		usable := err == nil && own.Host != "" && !strings.Contains(own.Path+own.RawQuery+own.Fragment, "@")
		if usable {
			own.Scheme = cmp.Or(own.Scheme, "http")
		}
		switch {
		case chosen != nil && usable:
			return (&url.URL{Scheme: chosen.Scheme, User: own.User, Host: chosen.Host}).String()
		case chosen != nil:
			return chosen.String()
		case !usable || own.Scheme != "http" && own.Scheme != "https":
			return ""
		case onLoopback(own.Hostname()): // which is not the steps' loopback, so a build that needs no proxy would fail
			network.Hint = "your proxy is on this machine's loopback, so the build went without it: if it needs one, give --build-proxy an address that containers reach, which gives them any login too"
			return ""
		case own.User != nil: // the base image and the Dockerfile may be hostile, and a step can reach any host
			network.Hint = fmt.Sprintf("the build went without your proxy, since its steps could keep your login: if you trust them and the base image, add --build-proxy %s://%s", own.Scheme, own.Host)
			return ""
		}
		return own.String()
	}
	own := cmp.Or(d.req.Caller.Proxy, &request.Proxy{})
	network.HTTPProxy, network.HTTPSProxy, network.NoProxy = forSteps(own.HTTP), forSteps(own.HTTPS), own.NoProxy
	if chosen != nil && own.HTTP == "" {
		network.HTTPProxy = network.HTTPSProxy
	}
	return nil
}

func onLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
