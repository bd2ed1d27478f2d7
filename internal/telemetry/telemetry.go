// Package telemetry sets OpenTelemetry up for one node: metrics as Prometheus
// text, and metrics and traces by OTLP if the standard variables ask for it.
//
// Invariants:
//   - Nothing leaves the process unless an OTEL_* variable says where to.
//   - A span is made only below one that is being recorded, but for those of Tracer.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
)

const (
	scope = "firn"
	// flushTimeout bounds how long a stop waits for a collector.
	flushTimeout = 2 * time.Second
)

// Telemetry is a node's instruments and exporters.
type Telemetry struct {
	Meter metric.Meter
	// Tracer is nil unless traces go somewhere.
	Tracer trace.Tracer
	// Prometheus serves the metrics.
	Prometheus http.Handler

	stops []func(context.Context) error
}

// Start reads the OTEL_* variables, and makes no connection yet.
func Start(ctx context.Context, node int32, log *slog.Logger) (*Telemetry, error) {
	registry := prometheus.NewRegistry()
	t := &Telemetry{Meter: noop.Meter{}, Prometheus: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return t, nil
	}
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	warnings := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		warnings.Do(func() { log.Warn("cannot export telemetry", "err", err) })
	}))
	self, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", scope), attribute.String("service.instance.id", fmt.Sprint(node))), resource.WithFromEnv())
	if err == nil {
		err = errors.Join(t.startMetrics(ctx, self, registry), t.startTraces(ctx, self))
	}
	if err != nil {
		t.Close()
		return nil, fmt.Errorf("the OTEL_* variables: %w", err)
	}
	return t, nil
}

// exports reports whether a signal has a destination. The SDK's own default is a collector on localhost.
func exports(signal string) bool {
	return cmp.Or(os.Getenv("OTEL_"+signal+"_EXPORTER"), os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "none") != "none"
}

func (t *Telemetry) startMetrics(ctx context.Context, self *resource.Resource, registry *prometheus.Registry) error {
	scraped, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo())
	if err != nil {
		return err
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(self), sdkmetric.WithReader(scraped), sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter)}
	if exports("METRICS") {
		pushed, err := autoexport.NewMetricReader(ctx)
		if err != nil {
			return err
		}
		options = append(options, sdkmetric.WithReader(pushed))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	t.Meter, t.stops = provider.Meter(scope), append(t.stops, provider.Shutdown)
	return nil
}

func (t *Telemetry) startTraces(ctx context.Context, self *resource.Resource) error {
	if !exports("TRACES") {
		return nil
	}
	spans, err := autoexport.NewSpanExporter(ctx)
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(spans))
	t.Tracer, t.stops = provider.Tracer(scope), append(t.stops, provider.Shutdown)
	return nil
}

// Close sends what is left, if a collector takes it soon.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	for _, stop := range t.stops {
		if err := stop(ctx); err != nil {
			otel.Handle(err)
		}
	}
}
