package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/paddock-run/paddock/plugin"
)

// pairInto does not split at commas, as pflag's own maps do.
func pairInto(into *map[string]string, separator string) func(string) error {
	return func(pair string) error {
		key, value, ok := strings.Cut(pair, separator)
		if !ok || key == "" {
			return fmt.Errorf("give a name and a value with %q between them", separator)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = value
		return nil
	}
}

// amountInto refuses zero, which a request would read as no limit at all.
func amountInto(into *float64) func(string) error {
	return func(value string) (err error) {
		if *into, err = strconv.ParseFloat(value, 64); err != nil || !(*into > 0) || math.IsInf(*into, 0) {
			return errors.New("give a number above zero, such as 2 or 0.5")
		}
		return nil
	}
}

// countInto refuses zero for the same reason.
func countInto[N int | int64](into *N) func(string) error {
	return func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n <= 0 {
			return errors.New("give a whole number above zero")
		}
		*into = N(n)
		return nil
	}
}

func durationInto(into *plugin.Duration) func(string) error {
	return func(value string) error {
		if into.UnmarshalText([]byte(value)) != nil || *into <= 0 {
			return errors.New("give a duration above zero, such as 90s, 20m or 1h")
		}
		return nil
	}
}

// parseMount reads from the right, so that a source may hold colons.
func parseMount(value string) (plugin.Mount, error) {
	value, writable := strings.CutSuffix(value, ":rw")
	if !writable {
		value = strings.TrimSuffix(value, ":ro")
	}
	split := strings.LastIndex(value, ":/")
	if split <= 0 || strings.Contains(value[split+1:], ":") {
		return plugin.Mount{}, errors.New("give SRC:DST, SRC:DST:ro or SRC:DST:rw, where DST starts with /")
	}
	return plugin.Mount{Source: value[:split], Target: value[split+1:], Writable: writable}, nil
}

func sizeInto(into *int64) func(string) error {
	return func(value string) (err error) {
		if *into, err = units.RAMInBytes(value); err != nil || *into <= 0 {
			return errors.New("give a size such as 512m or 2g")
		}
		return nil
	}
}

func parseForward(value string) (forward plugin.Forward, err error) {
	port, target, _ := strings.Cut(value, ":")
	host, hostPort, err := net.SplitHostPort(target)
	if errors.Join(err, countInto(&forward.Port)(port), countInto(&forward.HostPort)(hostPort)) != nil {
		return forward, errors.New("give the sandbox's port and then the service, such as 5432:localhost:5432")
	}
	forward.Host = host
	return forward, nil
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	return strings.TrimPrefix(string(data), "\uFEFF"), err
}
