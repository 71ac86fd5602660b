package settings

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock-run/paddock/engine/request"
)

// A flag and a file spell a value alike. Both refuse zero, which a request would read as no limit at all.

// ParseAmount reads a number above zero.
func ParseAmount(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return 0, errors.New("give a number above zero, such as 2 or 0.5")
	}
	return n, nil
}

// ParseCount reads a whole number above zero.
func ParseCount[N int | int64](text string) (N, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 {
		return 0, errors.New("give a whole number above zero")
	}
	return N(n), nil
}

// ParseDuration reads a duration above zero.
func ParseDuration(text string) (request.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("give a duration above zero, such as 90s, 20m or 1h")
	}
	return request.Duration(d), nil
}

var errSize = errors.New("give a size such as 512m or 2g")

// ParseSize reads a number of bytes above zero.
func ParseSize(text string) (int64, error) {
	if strings.HasSuffix(text, "i") { // 20Gi, as Kubernetes writes it
		text += "B"
	}
	n, err := units.RAMInBytes(text)
	if err != nil || n <= 0 {
		return 0, errSize
	}
	return n, nil
}

// ParseForward reads PORT:HOST:PORT.
func ParseForward(text string) (request.Forward, error) {
	inside, target, _ := strings.Cut(text, ":")
	host, outside, err := net.SplitHostPort(target)
	port, portErr := ParseCount[int](inside)
	hostPort, hostPortErr := ParseCount[int](outside)
	if errors.Join(err, portErr, hostPortErr) != nil {
		return request.Forward{}, errors.New("give the sandbox's port and then the service, such as 5432:localhost:5432")
	}
	return request.Forward{Port: port, Host: host, HostPort: hostPort}, nil
}

// A limit is a key under `limits`. Its flag has the same name, with dashes.
type limit struct {
	name   string
	parse  func(string) (float64, error)
	format func(float64) string
	get    func(*request.Request) float64
	set    func(*request.Request, float64)
}

var limits = []limit{
	limitOf("cpus", ParseAmount, number, func(r *request.Request) *float64 { return &r.CPUs }),
	limitOf("memory", sizeWithUnit, units.BytesSize, func(r *request.Request) *int64 { return &r.MemoryBytes }),
	limitOf("pids", ParseCount[int64], number, func(r *request.Request) *int64 { return &r.Pids }),
	limitOf("disk", sizeWithUnit, units.BytesSize, func(r *request.Request) *int64 { return &r.DiskBytes }),
	limitOf("max_turns", ParseCount[int], number, func(r *request.Request) *int { return &r.MaxTurns }),
	limitOf("max_cost", ParseAmount, number, func(r *request.Request) *float64 { return &r.MaxCostUSD }),
	limitOf("max_tokens", ParseCount[int64], number, func(r *request.Request) *int64 { return &r.MaxTokens }),
	limitOf("timeout", ParseDuration, duration, func(r *request.Request) *request.Duration { return &r.Timeout }),
	limitOf("idle_timeout", ParseDuration, duration, func(r *request.Request) *request.Duration { return &r.IdleTimeout }),
}

func limitOf[N ~int | ~int64 | ~float64](name string, parse func(string) (N, error), format func(float64) string, field func(*request.Request) *N) limit {
	return limit{
		name: name, format: format,
		parse: func(text string) (float64, error) {
			n, err := parse(text)
			if float64(n) >= math.MaxInt64 { // it would not convert back
				return 0, errors.New("give a smaller one, or remove the limit")
			}
			return float64(n), err
		},
		get: func(r *request.Request) float64 { return float64(*field(r)) },
		set: func(r *request.Request, n float64) { *field(r) = N(n) },
	}
}

func findLimit(name string) (found limit, known []string) {
	for _, l := range limits {
		if known = append(known, l.name); l.name == name {
			found = l
		}
	}
	return found, known
}

// sizeWithUnit keeps `memory: 512` from meaning bytes.
func sizeWithUnit(text string) (int64, error) {
	n, err := ParseSize(text)
	if err == nil && n < units.MiB {
		return 0, fmt.Errorf("that is %d bytes: %w", n, errSize)
	}
	return n, err
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func duration(n float64) string { return time.Duration(n).String() }
