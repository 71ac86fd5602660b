package broker

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Route is a call that the harness may make.
type Route struct {
	Method string
	// Path is below the base URL. It may hold {model} once, for part of one segment.
	Path string
	// Usage is nil for a call that costs nothing and is no turn.
	Usage *UsageRules
	// Refuse is nil if the provider may contact other hosts for the harness.
	Refuse *RequestRules
}

// A name can be neither a dot segment nor an escape.
var modelInPath = regexp.MustCompile(`^\w[\w.@-]{0,127}$`)

// match compares the path as it was sent, so no reader upstream can take it for another.
func (r Route) match(method, path string) (model string, ok bool) {
	before, after, named := strings.Cut(r.Path, "{model}")
	if method != r.Method || !named {
		return "", method == r.Method && path == r.Path
	}
	model, starts := strings.CutPrefix(path, before)
	model, ends := strings.CutSuffix(model, after)
	return model, starts && ends && modelInPath.MatchString(model)
}

// call is a request that has a route.
type call struct {
	Route
	target string // the upstream's URL
	model  string // as asked for
	body   []byte
}

func (c Config) route(r *http.Request) *call {
	if len(r.Header["Upgrade"]) > 0 {
		return nil
	}
	path, _, _ := strings.Cut(r.RequestURI, "?")
	for _, route := range c.Routes {
		if model, ok := route.match(r.Method, path); ok {
			return &call{Route: route, model: model, target: strings.TrimRight(c.Upstream.String(), "/") + path + c.query(r)}
		}
	}
	return nil
}

func (c Config) query(r *http.Request) string {
	given, passed := r.URL.Query(), url.Values{}
	for _, name := range c.PassQuery {
		if given.Has(name) {
			passed.Set(name, given.Get(name))
		}
	}
	if len(passed) == 0 {
		return ""
	}
	return "?" + passed.Encode()
}

// header passes only what is named: a gateway's routing headers could send the key elsewhere.
func (c Config) header(given http.Header) http.Header {
	header := http.Header{}
	for _, pattern := range slices.Concat([]string{"Accept", "User-Agent"}, c.PassHeaders) {
		start, open := strings.CutSuffix(pattern, "*")
		start = http.CanonicalHeaderKey(start)
		for name, values := range given {
			if name == start || open && strings.HasPrefix(name, start) {
				header[name] = values
			}
		}
	}
	// Both sides must read the bodies as the meter does.
	header.Set("Content-Type", "application/json")
	header.Set("Accept-Encoding", "identity")
	header.Del("Content-Encoding")
	if header.Del(c.Header); c.Key != "" {
		header.Set(c.Header, c.Prefix+c.Key)
	}
	return header
}
