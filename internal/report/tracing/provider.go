// Package tracing turns runs into OpenTelemetry spans.
//
// It installs no global provider or propagator: the engines' clients would trace through them.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/paddock-run/paddock/internal/text/termtext"
)

const (
	scope        = "github.com/paddock-run/paddock"
	flushTimeout = 3 * time.Second
	// queueSize holds all the spans of several runs, so that one flood pushes out no other run's.
	queueSize = 16 << 10
)

// Provider exports spans as the OTEL_* variables say. It reads them at the first run. A nil one exports nothing.
type Provider struct {
	stderr                    io.Writer
	started, stopped, noticed sync.Once
	sdk                       *sdk.TracerProvider // nil when tracing is off
}

// NewProvider returns a provider that writes at most one line to stderr, which may be nil.
func NewProvider(stderr io.Writer) *Provider { return &Provider{stderr: stderr} }

func (p *Provider) tracer() trace.Tracer {
	if p == nil {
		return noop.Tracer{}
	}
	p.started.Do(func() {
		if err := p.start(); err != nil {
			p.complain(fmt.Errorf("turned off: %w", err))
		}
	})
	if p.sdk == nil {
		return noop.Tracer{}
	}
	return p.sdk.Tracer(scope)
}

func (p *Provider) start() error {
	over, err := chooseTransport(os.Getenv)
	if over == off {
		return err
	}
	// The SDK has only global outlets for its errors.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(p.complain))
	otel.SetLogger(logr.New(settingErrors(p.complain)))

	ctx := context.Background()
	var exporter sdk.SpanExporter
	if over == overGRPC {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return err
	}
	about, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "paddock")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		p.complain(err) // what could be read is still used
	}
	var batching []sdk.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		batching = append(batching, sdk.WithMaxQueueSize(queueSize))
	}
	p.sdk = sdk.NewTracerProvider(sdk.WithResource(about), sdk.WithBatcher(exporter, batching...))
	return nil
}

// Shutdown sends the spans that are left, or gives up on them after a few seconds.
func (p *Provider) Shutdown() {
	if p == nil {
		return
	}
	p.started.Do(func() {}) // waits for a start under way, and rules out a later one
	p.stopped.Do(func() {
		if p.sdk == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := p.sdk.Shutdown(ctx); err != nil {
			p.complain(fmt.Errorf("the receiver did not take the last spans within %v: check the OTLP endpoint", flushTimeout))
		}
	})
}

// complain keeps to one line, though an error may quote whatever the receiver answered.
func (p *Provider) complain(err error) {
	p.noticed.Do(func() {
		if p.stderr != nil {
			fmt.Fprintf(p.stderr, "paddock: tracing: %.400s\n", termtext.Block(strings.Join(strings.Fields(err.Error()), " ")))
		}
	})
}

// settingErrors takes the SDK's log. It leaves out the values, since a malformed header is likely a token.
type settingErrors func(error)

func (s settingErrors) Error(_ error, step string, _ ...any) {
	s(errors.New("an OTEL_* setting was ignored: the SDK failed at: " + step))
}
func (settingErrors) Init(logr.RuntimeInfo)            {}
func (settingErrors) Enabled(int) bool                 { return false }
func (settingErrors) Info(int, string, ...any)         {}
func (s settingErrors) WithValues(...any) logr.LogSink { return s }
func (s settingErrors) WithName(string) logr.LogSink   { return s }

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
