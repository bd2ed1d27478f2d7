package tiering_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/meta"
	"firn/tiering"
)

// history writes keyed records and transactions to a topic, and is the model of it.
type history struct {
	*topic
	committed map[int64]batchtest.Record // by offset
	open      map[int64][]batchtest.Record
	sequences map[int64]int32
}

const noProducer = -1

func (p *topic) history() *history {
	return &history{p, map[int64]batchtest.Record{}, map[int64][]batchtest.Record{}, map[int64]int32{}}
}

func set(key, value string) batchtest.Record {
	return batchtest.Record{Key: key, Value: value, Time: time.Now().UnixMilli()}
}

func unset(key string) batchtest.Record {
	return batchtest.Record{Key: key, Tombstone: true, Time: time.Now().UnixMilli()}
}

// send appends a batch, in a transaction unless it has no producer.
func (h *history) send(producer int64, codec int8, records ...batchtest.Record) {
	spec := batchtest.Spec{Records: records, Codec: codec}
	if producer != noProducer {
		spec.Producer, spec.Transactional = &batchtest.Producer{ID: producer, Sequence: h.sequences[producer]}, true
		h.sequences[producer] += int32(len(records))
	}
	hot := h.hot()
	receipt, err := hot.AppendGuarded(spec.Build(), hot.Guard(batch.Producer{ID: producer}))
	require.NoError(h.t, err)
	require.NoError(h.t, hot.Await(h.t.Context(), receipt.End))
	for i, r := range records {
		if r.Offset = receipt.Base + int64(i); producer == noProducer {
			h.committed[r.Offset] = r
		} else {
			h.open[producer] = append(h.open[producer], r)
		}
	}
}

// seal appends a batch of its own for each record, and ends the segment.
func (h *history) seal(records ...batchtest.Record) *history {
	for _, r := range records {
		h.send(noProducer, 0, r)
	}
	require.NoError(h.t, h.hot().Roll())
	return h
}

func (h *history) end(producer int64, commit bool) {
	end, err := h.hot().AppendMarker(batch.Marker{Producer: batch.Producer{ID: producer}, Commit: commit}, false)
	require.NoError(h.t, err)
	require.NoError(h.t, h.hot().Await(h.t.Context(), end))
	for _, r := range h.open[producer] {
		if commit {
			h.committed[r.Offset] = r
		}
	}
	delete(h.open, producer)
}

// before returns the committed records from the log's start up to an offset.
func (h *history) before(offset int64) (records []batchtest.Record) {
	start := h.bounds().Start
	for _, at := range slices.Sorted(maps.Keys(h.committed)) {
		if at >= start && at < offset {
			records = append(records, h.committed[at])
		}
	}
	return records
}

// latest returns each key's last record, unless that deletes it, in the log's order.
func latest(records []batchtest.Record) (table []batchtest.Record) {
	seen := map[string]bool{}
	for _, r := range slices.Backward(records) {
		if r.Key == "" || !seen[r.Key] && !r.Tombstone {
			table = append(table, r)
		}
		seen[r.Key] = true
	}
	slices.Reverse(table)
	return table
}

func (p *topic) state() meta.Partition {
	state, err := p.log().State()
	require.NoError(p.t, err)
	return state
}

// consumer leaves it to a client library to make records of what it fetches.
type consumer struct {
	*topic
	want    batch.Want
	records []batchtest.Record
	markers int
	// unended holds the producers whose transactional batches no marker has followed.
	unended map[int64]bool
}

func (p *topic) consumer(committed bool, maxBytes int64) *consumer {
	return &consumer{topic: p, unended: map[int64]bool{}, want: batch.Want{From: p.bounds().Start, MaxBytes: maxBytes, AtLeastOne: true, Committed: committed}}
}

// poll fetches once, with retries. It reports false at the log's end, and must otherwise advance.
func (c *consumer) poll() bool {
	var slice tiering.Slice
	c.n.await("a fetch is answered", func() bool {
		var err error
		if slice, err = c.log().Read(c.n.t.Context(), c.want, nil); !errors.Is(err, tiering.ErrCold) {
			require.NoError(c.t, err)
		}
		return err == nil && (slice.Records.Len > 0 || c.want.From >= slice.Visible(c.want.Committed))
	})
	defer slice.Records.Release()
	if slice.Records.Len == 0 {
		return false
	}
	data, err := slice.Records.Bytes()
	require.NoError(c.t, err)
	for rest := batch.Batch(data); len(rest) > 0; rest = rest[rest.Size():] {
		if rest.Count() == 0 {
			require.Len(c.t, rest, batch.HeaderSize, "an empty batch comes last")
			require.True(c.t, len(data) > len(rest) || rest.EndOffset() == slice.Visible(c.want.Committed), "and alone only at the log's end")
		} else if rest.Control() {
			c.markers++
			delete(c.unended, rest.ProducerID())
		} else if rest.Transactional() {
			c.unended[rest.ProducerID()] = true
		}
	}
	reply := kmsg.FetchResponseTopicPartition{RecordBatches: data}
	for _, a := range slice.Aborts {
		reply.AbortedTransactions = append(reply.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.Producer, FirstOffset: a.First})
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: c.want.From}
	if c.want.Committed {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	fetched, next := kgo.ProcessFetchPartition(options, &reply, kgo.DefaultDecompressor(), nil)
	require.NoError(c.t, fetched.Err)
	require.Greater(c.t, next, c.want.From)
	c.want.From = next
	for _, r := range fetched.Records {
		record := batchtest.Record{Offset: r.Offset, Time: r.Timestamp.UnixMilli(), Key: string(r.Key), Value: string(r.Value), Tombstone: r.Value == nil}
		for _, header := range r.Headers {
			record.Header += string(header.Value)
		}
		c.records = append(c.records, record)
	}
	return true
}

func (c *consumer) drain() *consumer {
	for c.poll() {
	}
	return c
}

func (p *topic) readCommitted() []batchtest.Record {
	return p.consumer(true, math.MaxInt32).drain().records
}

// requireTable requires that a reader gets only committed records, as they were
// written, and from them each key's latest value.
func (h *history) requireTable(c *consumer) {
	h.t.Helper()
	require.Equal(h.t, h.bounds().Stable, c.drain().want.From, "the position reaches the end")
	for _, r := range c.records {
		require.Equal(h.t, h.committed[r.Offset], r)
	}
	require.Equal(h.t, latest(h.before(c.want.From)), latest(c.records))
}

// awaitCompacted waits until the log holds each key's latest value and no other record.
func (h *history) awaitCompacted() {
	h.t.Helper()
	h.n.await(h.name+" is compacted", func() bool {
		time.Sleep(time.Second)
		return slices.Equal(latest(h.before(math.MaxInt64)), h.consumer(false, math.MaxInt32).drain().records)
	})
}

// values lists what a reader of committed records gets, with "-" for a tombstone.
func (p *topic) values() (values []string) {
	for _, r := range p.readCommitted() {
		if r.Tombstone {
			r.Value = "-"
		}
		values = append(values, r.Key+r.Value[:min(len(r.Value), 1)])
	}
	return values
}

func (p *topic) awaitValues(want ...string) {
	p.t.Helper()
	p.n.await("the log holds what it should", func() bool { return slices.Equal(want, p.values()) })
}
