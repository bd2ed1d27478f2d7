package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	valueBytes    = 100
	sequenceBytes = 8
	noiseBytes    = 1 << 16
)

// shape is how records are spread over partitions and batches.
type shape struct {
	name       string
	partitions int
	batchBytes int32
}

// bulkShape is for scenarios in which the way that records arrive is beside the point.
func bulkShape() shape { return shape{"1x1m", 1, 1 << 20} }

// workload defines every record of a run, so that a reader can check them
// without keeping any. A value is its offset followed by a stretch of noise.
type workload struct {
	shape
	// replicas is the replication factor, if it is more than 1.
	replicas int16
	// The workload is the offsets from first up to perPartition.
	first, perPartition int64
	noise               []byte
	// born is the timestamp of the first slab. Each later one is a millisecond on.
	born time.Time
	// rate, unless 0, is the bytes of values to produce in a second, from start on.
	rate  float64
	start time.Time
}

// newWorkload rounds size up to whole slabs in every partition.
func newWorkload(s shape, size byteSize) workload {
	round := int64(s.partitions) * slabRecords * valueBytes
	noise := make([]byte, noiseBytes+valueBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // Never fails.
	return workload{shape: s, perPartition: (int64(size) + round - 1) / round * slabRecords, noise: noise, born: time.Now().Add(-2 * time.Hour)}
}

// last is the final part of a workload.
func (w workload) last(size byteSize) workload {
	w.first = max(w.first, w.perPartition-newWorkload(w.shape, size).perPartition)
	return w
}

func (w *workload) timeOf(offset int64) time.Time {
	return w.born.Add(time.Duration(offset/slabRecords) * time.Millisecond)
}

// due is when the slab at an offset is meant to be sent.
func (w *workload) due(partition int32, offset int64) time.Time {
	before := (offset-w.first)*int64(w.partitions) + int64(partition)*slabRecords
	return w.start.Add(time.Duration(float64(before*valueBytes) / w.rate * float64(time.Second)))
}

func (w *workload) records() int64 { return (w.perPartition - w.first) * int64(w.partitions) }

func (w *workload) recordRate(c cost) float64 { return float64(w.records()) / c.elapsed.Seconds() }

func (w *workload) cpuPerGiB(c cost) float64 {
	return c.brokerCPU.Seconds() / (float64(w.records()*valueBytes) / (1 << 30))
}

func (w *workload) fill(value []byte, partition int32, offset int64) {
	binary.BigEndian.PutUint64(value, uint64(offset))
	copy(value[sequenceBytes:], w.noiseAt(partition, offset))
}

func (w *workload) noiseAt(partition int32, offset int64) []byte {
	start := (offset*101 + int64(partition)*7919) % noiseBytes
	return w.noise[start : start+valueBytes-sequenceBytes]
}

// checker accepts each record of a workload once and in order.
type checker struct {
	*workload
	next []int64
	left int64
}

func newChecker(w *workload) *checker {
	return &checker{workload: w, next: slices.Repeat([]int64{w.first}, w.partitions), left: w.records()}
}

func (c *checker) check(r *kgo.Record) error {
	want := c.next[r.Partition]
	switch {
	case want == c.perPartition:
		return fmt.Errorf("partition %d has more than the %d records produced", r.Partition, want)
	case r.Offset != want:
		return fmt.Errorf("partition %d gave offset %d instead of %d", r.Partition, r.Offset, want)
	case len(r.Value) != valueBytes,
		binary.BigEndian.Uint64(r.Value) != uint64(want),
		!bytes.Equal(r.Value[sequenceBytes:], c.noiseAt(r.Partition, want)):
		return fmt.Errorf("partition %d has the wrong value at offset %d: %x", r.Partition, want, r.Value)
	}
	c.next[r.Partition]++
	c.left--
	return nil
}
