package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/engine/internal/secret"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
)

const (
	maxServices         = 8
	maxServiceBytes     = 100 << 10 // below Linux's limit for one argument
	defaultReadyTimeout = 2 * time.Minute
)

// serviceName fits in the name of a container and of a pod.
var serviceName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,29}$`)

// Service is a server to run beside the harness, with its defaults filled in.
type Service struct {
	request.Service
	Name string
	// Sandbox has the run's engine and limits, and none of its files.
	Sandbox Sandbox
}

// planServices comes after the limits, which each service has a copy of.
func (d *draft) planServices() error {
	switch count := len(d.req.Services); {
	case count > 0 && d.Sandbox.OnHost:
		return errors.New("--service needs a container: leave it out, or leave out --runtime host")
	case count > maxServices:
		return fmt.Errorf("there are more than %d services: run the rest yourself, and reach them with --forward", maxServices)
	}
	holders := map[string]string{layout.ProxyAddress: "paddock", layout.BrokerAddress: "paddock", layout.MCPAddress: "paddock", layout.DNSAddress: "paddock"}
	for _, forward := range d.req.Forwards {
		holders[layout.Loopback(forward.Port)] = "a --forward"
	}
	for _, name := range slices.Sorted(maps.Keys(d.req.Services)) {
		if !serviceName.MatchString(name) {
			return fmt.Errorf("%.60q cannot be a service's name: use up to 30 lower-case letters, digits and dashes, and start with a letter", name)
		}
		service, err := d.planService(name, d.req.Services[name])
		address := layout.Loopback(service.Port)
		if err == nil && holders[address] != "" {
			err = fmt.Errorf("%s has port %d in the sandbox too: give one of them another port", holders[address], service.Port)
		}
		if err != nil {
			return fmt.Errorf("the service %s: %w", name, err)
		}
		holders[address], d.Services = "the service "+name, append(d.Services, service)
	}
	return nil
}

func (d *draft) planService(name string, asked request.Service) (s Service, err error) {
	texts := slices.Concat(asked.Command, []string{asked.Ready})
	for variable, value := range asked.Env {
		if variable == "" || strings.Contains(variable, "=") {
			return s, fmt.Errorf("the variable %.60q cannot be set: a name is not empty and has no =", variable)
		}
		texts = append(texts, variable, value)
	}
	switch all := strings.Join(texts, " "); {
	case asked.Image == "":
		return s, fmt.Errorf("it has no image: give one, as in --service %s.image=postgres:17", name)
	case asked.Port < 1 || asked.Port > math.MaxUint16:
		return s, fmt.Errorf("it needs the port on which it listens, from 1 to 65535, as in --service %s.port=5432", name)
	case asked.ReadyTimeout < 0:
		return s, errors.New("ready_timeout cannot be negative: leave it out for the default")
	case strings.Contains(all, "\x00") || len(all) > maxServiceBytes:
		return s, errors.New("its variables and commands hold a NUL or are over 100 KiB: put the bulk in its image")
	}
	if asked.Image, err = images.Normalize(asked.Image); err != nil {
		return s, err
	}
	asked.ReadyTimeout = cmp.Or(asked.ReadyTimeout, request.Duration(defaultReadyTimeout))
	// With copies, its data is on the engine's disk and goes with the container, and its uid is never 0, which Postgres refuses.
	options := *d.req
	options.Files, options.Inputs, options.CACerts = FilesCopied, nil, ""
	box := Sandbox{Options: &options, OnCluster: d.Sandbox.OnCluster, Declared: d.Sandbox.Declared, Image: Image{Options: &options, Name: name, Ref: asked.Image}}
	return Service{Service: asked, Name: name, Sandbox: box}, nil
}

func (d *draft) noteServiceSecrets() {
	for _, service := range d.req.Services {
		for name, value := range service.Env {
			// POSTGRES_PASSWORD=postgres hides nothing, and masking it would blank the word in every event.
			if secret.Likely(name, value) && !strings.Contains(strings.ToLower(name), strings.ToLower(value)) {
				d.secrets.Hide(value)
			}
			for _, password := range secret.PasswordsIn(name, value) {
				d.secrets.Hide(password)
			}
		}
	}
}
