// Package telemetry sends Genkit's traces to an OpenTelemetry collector, when the usual settings ask for it.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/firebase/genkit/go/core/tracing"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// Start returns the function that sends what is left. Failures are told to warn.
func Start(ctx context.Context, warn func(error)) (stop func(), err error) {
	next, err := newExporter(ctx)
	if next == nil && err == nil && !developing() {
		// Nobody will read a span, so none is kept, and model calls take their faster way.
		otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSampler(trace.NeverSample())))
	}
	if next == nil || err != nil {
		return func() {}, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "usher")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return func() {}, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	batches := trace.NewBatchSpanProcessor(exporter{next, service, isTrue("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")})
	tracing.TracerProvider().RegisterSpanProcessor(batches)
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second) // a collector that is down must not hold up the exit
		defer cancel()
		if err := batches.Shutdown(ctx); err != nil {
			warn(err)
		}
	}, nil
}

// developing reports whether Genkit's own tools may ask for traces.
func developing() bool {
	return os.Getenv("GENKIT_ENV") == "dev" || os.Getenv("GENKIT_TELEMETRY_SERVER") != ""
}

func isTrue(variable string) bool { return strings.EqualFold(os.Getenv(variable), "true") }

// newExporter returns nil if no traces are wanted. The exporters read the other settings themselves.
func newExporter(ctx context.Context) (trace.SpanExporter, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	kind := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	switch protocol := cmp.Or(setting("PROTOCOL"), "http/protobuf"); {
	case isTrue("OTEL_SDK_DISABLED") || kind == "none" || kind == "" && setting("ENDPOINT") == "":
		return nil, nil
	case kind != "" && !slices.Contains(strings.Split(kind, ","), "otlp"):
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; usher has only otlp", kind)
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return otlptracehttp.New(ctx)
	}
}

// exporter names the service, and unless told otherwise takes all text out of Genkit's spans.
type exporter struct {
	trace.SpanExporter
	service  *resource.Resource
	withText bool
}

func (e exporter) ExportSpans(ctx context.Context, spans []trace.ReadOnlySpan) error {
	shaped := make([]trace.ReadOnlySpan, len(spans))
	for i, s := range spans {
		if !e.withText {
			s = textless{s}
		}
		shaped[i] = named{s, e.service}
	}
	return e.SpanExporter.ExportSpans(ctx, shaped)
}

type named struct {
	trace.ReadOnlySpan
	service *resource.Resource
}

func (n named) Resource() *resource.Resource { return n.service }

// textless also drops errors' words, which may quote a message.
type textless struct{ trace.ReadOnlySpan }

func (textless) Events() []trace.Event  { return nil }
func (t textless) Status() trace.Status { return trace.Status{Code: t.ReadOnlySpan.Status().Code} }

func (t textless) Attributes() []attribute.KeyValue {
	// A list of what may stay, so that what a later Genkit adds cannot leak.
	safe := []string{"name", "state", "path", "type", "isRoot", "isFailureSource", "metadata:subtype"}
	return slices.DeleteFunc(slices.Clone(t.ReadOnlySpan.Attributes()), func(a attribute.KeyValue) bool {
		key := strings.TrimPrefix(string(a.Key), "genkit:")
		return !slices.Contains(safe, key) && !strings.HasPrefix(key, "metadata:usher:") && !strings.HasPrefix(key, "gen_ai.")
	})
}
