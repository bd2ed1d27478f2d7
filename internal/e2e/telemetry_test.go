package e2e

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metricsapi "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracesapi "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
)

// collector keeps what an OTLP receiver gets.
type collector struct {
	mu      sync.Mutex
	metrics map[string]bool
	// parents and names are by span id.
	parents, names map[string]string
}

type (
	metricsReceiver struct {
		metricsapi.UnimplementedMetricsServiceServer
		*collector
	}
	tracesReceiver struct {
		tracesapi.UnimplementedTraceServiceServer
		*collector
	}
)

func (r metricsReceiver) Export(_ context.Context, req *metricsapi.ExportMetricsServiceRequest) (*metricsapi.ExportMetricsServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, scope := range req.ResourceMetrics[0].ScopeMetrics {
		for _, metric := range scope.Metrics {
			r.metrics[metric.Name] = strings.Contains(req.ResourceMetrics[0].Resource.String(), "eu-brokers")
		}
	}
	return &metricsapi.ExportMetricsServiceResponse{}, nil
}

func (r tracesReceiver) Export(_ context.Context, req *tracesapi.ExportTraceServiceRequest) (*tracesapi.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, span := range req.ResourceSpans[0].ScopeSpans[0].Spans {
		r.parents[string(span.SpanId)], r.names[string(span.SpanId)] = string(span.ParentSpanId), span.Name
	}
	return &tracesapi.ExportTraceServiceResponse{}, nil
}

// has reports whether a metric has come, or a span with its ancestors, as in "root > child".
func (c *collector) has(wanted string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.names {
		var path []string
		for ; id != ""; id = c.parents[id] {
			path = slices.Insert(path, 0, c.names[id])
		}
		if strings.Join(path, " > ") == wanted {
			return true
		}
	}
	return c.metrics[wanted]
}

func TestAnOTLPReceiverGetsMetricsAndTheTraceOfAColdFetch(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	got, server := &collector{metrics: map[string]bool{}, parents: map[string]string{}, names: map[string]string{}}, grpc.NewServer()
	metricsapi.RegisterMetricsServiceServer(server, metricsReceiver{collector: got})
	tracesapi.RegisterTraceServiceServer(server, tracesReceiver{collector: got})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	firn := start(t, "log.segment.bytes=1MiB")
	firn.Env = []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
		"OTEL_SERVICE_NAME=eu-brokers", "OTEL_METRIC_EXPORT_INTERVAL=100", "OTEL_BSP_SCHEDULE_DELAY=50",
	}
	require.NoError(t, firn.Restart(t.Context()))
	s := newStream(t, firn, "t", "local.retention.bytes=0")
	s.write(3 << 20)
	s.awaitRelease()
	s.verify(0)
	for _, wanted := range []string{
		"firn.request.duration", "firn.sync.duration", "firn.bucket.lag",
		"cold fetch > catalog lookup", "cold fetch > cache download > bucket GET", "cold fetch > cache read > cache download > bucket GET",
	} {
		until(t, "the receiver has "+wanted, func() bool { return got.has(wanted) })
	}
	require.NotContains(t, firn.Log(), "telemetry")
}
