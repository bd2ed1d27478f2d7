package survey

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Lag is reported for this many of a node's groups, the furthest behind, under at most labelBytes of their names.
const laggards, labelBytes = 100, 200

// reading is all that one collection needs.
type reading struct {
	Cluster
	Node
	lags map[string]int64
}

// observe reports one series. Its labels are names and values in turn.
type observe func(value float64, labels ...string)

type instrument struct {
	name, unit, help string
	counts           bool
	read             func(reading, observe)
}

func one[T int | int64 | float64](value func(reading) T) func(reading, observe) {
	return func(r reading, observe observe) { observe(float64(value(r))) }
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// instruments are those that are computed when they are collected.
func (s *Survey) instruments() []instrument {
	const gauge, counter = false, true
	return []instrument{
		{"firn.produced", "By", "Records that producers have sent.", counter, one(func(reading) int64 { return s.o.Traffic.Produced.Load() })},
		{"firn.fetched", "By", "Records that consumers have been sent.", counter, func(_ reading, observe observe) {
			observe(float64(s.o.Traffic.FetchedLocal.Load()), "tier", "local")
			observe(float64(s.o.Traffic.FetchedCold.Load()), "tier", "bucket")
		}},
		{"firn.controller.known", "", "1 if this node is in touch with a controller.", gauge, one(func(r reading) int { return bit(r.HasController) })},
		{"firn.brokers", "", "The cluster's brokers.", gauge, func(r reading, observe observe) {
			var fenced int
			for _, b := range r.Brokers {
				fenced += bit(b.Fenced)
			}
			observe(float64(len(r.Brokers)-fenced), "state", "up")
			observe(float64(fenced), "state", "fenced")
		}},
		{"firn.partitions", "", "The cluster's partitions. Each state includes the worse ones.", gauge, func(r reading, observe observe) {
			observe(float64(r.Partitions.All), "state", "all")
			observe(float64(r.Partitions.UnderReplicated), "state", "under_replicated")
			observe(float64(r.Partitions.BelowMinimum), "state", "below_min_isr")
			observe(float64(r.Partitions.Offline), "state", "offline")
		}},
		{"firn.replicas.failed", "", "This node's replicas that are out of service.", gauge, one(func(r reading) int { return r.Failed })},
		{"firn.consumer.lag", "", "Records that a group has yet to commit, for the 100 furthest behind that this node coordinates.", gauge, func(r reading, observe observe) {
			for name, lag := range r.lags {
				observe(float64(lag), "group", name)
			}
		}},
		{"firn.disk.size", "By", "The data disk.", gauge, one(func(r reading) int64 { return r.Disk.Total })},
		{"firn.disk.free", "By", "What is free of it.", gauge, one(func(r reading) int64 { return r.Disk.Free })},
		{"firn.disk.reserve", "By", "The free space at which producers are refused.", gauge, one(func(r reading) int64 { return r.Reserve })},
		{"firn.local", "By", "This node's segments.", gauge, one(func(r reading) int64 { return r.LocalBytes })},
		{"firn.cache.size", "By", "The read cache.", gauge, one(func(r reading) int64 { return r.Cache.Bytes })},
		{"firn.cache.limit", "By", "What the read cache may hold just now.", gauge, one(func(r reading) int64 { return r.Cache.Limit })},
		{"firn.cache.reads", "", "Reads that the cache served, and those that had to wait for a download.", counter, func(r reading, observe observe) {
			observe(float64(r.Cache.Hits), "result", "hit")
			observe(float64(r.Cache.Misses), "result", "miss")
		}},
		{"firn.bucket.lag", "s", "The age of this node's oldest committed record that is not in the bucket.", gauge, one(func(r reading) float64 { return r.Lag.Seconds() })},
		{"firn.bucket.lag.limit", "s", "bucket.max.lag.ms, or 0 if there is no limit.", gauge, one(func(r reading) float64 { return r.Settings.MaxLag.Seconds() })},
		{"firn.bucket.size", "By", "The cluster's segments in the bucket.", gauge, one(func(r reading) int64 { return r.BucketBytes })},
		{"firn.bucket.requests", "", "Requests to the bucket, by S3's price classes.", counter, func(r reading, observe observe) {
			observe(float64(r.Bucket.Writes), "class", "write")
			observe(float64(r.Bucket.Reads), "class", "read")
		}},
		{"firn.bucket.transferred", "By", "Bytes to and from the bucket.", counter, func(r reading, observe observe) {
			observe(float64(r.Bucket.Uploaded), "direction", "up")
			observe(float64(r.Bucket.Downloaded), "direction", "down")
		}},
		{"firn.bucket.errors", "", "Calls to the bucket that failed.", counter, func(r reading, observe observe) {
			for op, count := range r.Bucket.Errors {
				observe(float64(count), "operation", op)
			}
		}},
	}
}

// registerMetrics ignores errors, which only a bad name could cause.
func (s *Survey) registerMetrics() {
	instruments := s.instruments()
	series, all := make([]metric.Float64Observable, len(instruments)), make([]metric.Observable, len(instruments))
	for i, in := range instruments {
		if unit, help := metric.WithUnit(in.unit), metric.WithDescription(in.help); in.counts {
			series[i], _ = s.o.Meter.Float64ObservableCounter(in.name, unit, help)
		} else {
			series[i], _ = s.o.Meter.Float64ObservableGauge(in.name, unit, help)
		}
		all[i] = series[i]
	}
	_, _ = s.o.Meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		r, running := s.read(ctx)
		for i := 0; running && i < len(instruments); i++ {
			instruments[i].read(r, func(value float64, labels ...string) {
				var set []attribute.KeyValue
				for ; len(labels) > 0; labels = labels[2:] {
					set = append(set, attribute.String(labels[0], labels[1]))
				}
				observer.ObserveFloat64(series[i], value, metric.WithAttributes(set...))
			})
		}
		return nil
	}, all...)
}

func (s *Survey) read(ctx context.Context) (r reading, running bool) {
	self := s.o.Config.NodeID
	r.Node, running = askEach(ctx, s, callNode, map[int32]struct{}{self: {}})[self]
	groups := askEach(ctx, s, callGroups, map[int32]GroupFilter{self: {}})[self].Groups
	s.measureLag(ctx, groups)
	r.Cluster, r.lags = s.cluster(nil), map[string]int64{}
	for _, g := range groups[:min(len(groups), laggards)] {
		r.lags[strings.ToValidUTF8(string(g.ID[:min(len(g.ID), labelBytes)]), "?")] += g.Lag
	}
	return r, running
}
