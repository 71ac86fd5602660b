package tracing

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

type transport int

const (
	off transport = iota
	overHTTP
	overGRPC
)

// chooseTransport reads the standard variables that the Go SDK leaves to its caller.
func chooseTransport(getenv func(string) string) (transport, error) {
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(getenv(name))) }
	endpoint := cmp.Or(word("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), word("OTEL_EXPORTER_OTLP_ENDPOINT"))
	exporters := strings.Fields(strings.ReplaceAll(word("OTEL_TRACES_EXPORTER"), ",", " "))
	switch {
	case word("OTEL_SDK_DISABLED") == "true", slices.Contains(exporters, "none"), len(exporters) == 0 && endpoint == "":
		return off, nil
	case len(exporters) > 0 && !slices.Contains(exporters, "otlp"):
		return off, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: use otlp or none", exporters[0])
	}

	var chosen transport
	switch protocol := cmp.Or(word("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), word("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf", "http/json":
		chosen = overHTTP
	case "grpc":
		chosen = overGRPC
	default:
		return off, fmt.Errorf("the OTLP protocol is %q: use http/protobuf, http/json or grpc", protocol)
	}
	// Given an endpoint that it cannot parse, the SDK would send the spans and headers to its default one.
	if endpoint != "" && !usable(endpoint, chosen) {
		return off, errors.New("the OTLP endpoint is not a URL: write one such as http://localhost:4318")
	}
	return chosen, nil
}

func usable(endpoint string, over transport) bool {
	u, err := url.Parse(endpoint)
	return err == nil && ((u.Scheme == "http" || u.Scheme == "https") && u.Host != "" || u.Scheme == "unix" && over == overGRPC)
}
