package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

// Timer is one series of a histogram of durations. The zero value records nothing.
type Timer struct {
	histogram metric.Float64Histogram
	labels    []metric.RecordOption
}

// Timer returns the series with some labels. They are fixed here, so that recording allocates nothing.
func (t *Telemetry) Timer(name, help string, labels ...attribute.KeyValue) Timer {
	histogram, _ := t.Meter.Float64Histogram(name, metric.WithDescription(help), metric.WithUnit("s"), // only a bad name can fail
		metric.WithExplicitBucketBoundaries(.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60))
	return Timer{histogram, []metric.RecordOption{metric.WithAttributeSet(attribute.NewSet(labels...))}}
}

// Since records the time since some work began.
func (t Timer) Since(began time.Time) {
	if t.histogram != nil {
		t.histogram.Record(context.Background(), time.Since(began).Seconds(), t.labels...)
	}
}

// Span is a step of a trace.
type Span struct{ trace.Span }

// Step starts a span below the one in ctx. Without one it does nothing.
func Step(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, Span) {
	parent := trace.SpanFromContext(ctx)
	if !parent.SpanContext().IsSampled() {
		return ctx, Span{trace.SpanFromContext(context.Background())}
	}
	ctx, span := parent.TracerProvider().Tracer(scope).Start(ctx, name, trace.WithAttributes(attributes...))
	return ctx, Span{span}
}

// Finish ends the span with an outcome.
func (s Span) Finish(err error) {
	if err != nil && s.IsRecording() {
		s.SetStatus(codes.Error, err.Error())
	}
	s.End()
}
