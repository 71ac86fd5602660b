package adapters

import (
	_ "embed"
	"regexp"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"
)

// RequestRules say what in a request could have the provider contact another host. requests.yaml explains them.
type RequestRules struct {
	Opaque, Fields []*regexp.Regexp
	Only, Never    [][2]*regexp.Regexp
}

//go:embed requests.yaml
var requestsYAML []byte

var requestRules = sync.OnceValue(func() (byFormat map[string]RequestRules) {
	if err := yaml.Unmarshal(requestsYAML, &byFormat); err != nil {
		panic(err)
	}
	return byFormat
})

// RequestRules are never nil: a route of no known format is held to what all the formats refuse.
func (r Route) RequestRules() *RequestRules {
	every := requestRules()["every"]
	own, known := requestRules()[r.Format]
	if !known {
		own = requestRules()["other"]
	}
	return &RequestRules{
		slices.Concat(every.Opaque, own.Opaque), slices.Concat(every.Fields, own.Fields),
		slices.Concat(every.Only, own.Only), slices.Concat(every.Never, own.Never),
	}
}
