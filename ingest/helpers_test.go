package ingest_test

import (
	"log/slog"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"firn/ingest"
	"firn/ingest/batch/batchtest"
	"firn/internal/config"
	"firn/internal/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const producerExpiry = time.Hour

func options(disk vfs.FS) ingest.Options {
	return ingest.Options{FS: disk, Dir: "/data", JournalBytes: 4 << 20, ProducerExpiry: producerExpiry, Log: slog.New(slog.DiscardHandler)}
}

func settings() config.Topic {
	return config.Topic{
		SegmentBytes: 1 << 30, MaxMessageBytes: 8 << 20, SyncBeforeAck: true,
		TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: math.MaxInt64,
	}
}

func labelOf(topic, partition int) ingest.Label {
	id := ingest.ID{Topic: uuid.UUID{byte(topic >> 8), byte(topic)}, Partition: int32(partition)}
	return ingest.Label{ID: id, TopicName: "t", Cluster: "c", Created: 1}
}

// node is a store on a test disk. It is closed with the test, and must leave no file open.
type node struct {
	*ingest.Store
	t    *testing.T
	disk *vfs.Mem
	stop func() error
}

func start(t *testing.T, disk *vfs.Mem, changes ...func(*ingest.Options)) *node {
	t.Helper()
	o := options(disk)
	for _, change := range changes {
		change(&o)
	}
	store, err := ingest.OpenStore(o)
	require.NoError(t, err)
	n := &node{store, t, disk, sync.OnceValue(store.Close)}
	t.Cleanup(func() {
		disk.SetHook(nil)
		_ = n.stop() // a test that breaks the disk may break this too
		require.Zero(t, disk.OpenFiles())
	})
	return n
}

func (n *node) afterPowerCut() *node { return start(n.t, n.disk.PowerCut(nil)) }

func (n *node) lead(label ingest.Label) *ingest.Partition {
	n.t.Helper()
	p, err := n.Open(label)
	require.NoError(n.t, err)
	p.Lead(0, settings())
	return p
}

// first opens the one partition that most tests need.
func (n *node) first() *ingest.Partition { return n.lead(labelOf(1, 0)) }

// on runs do before each call of one kind on the paths that end in suffix.
func (n *node) on(op vfs.Op, suffix string, do func() error) {
	n.disk.SetHook(func(called vfs.Op, path string) error {
		if called == op && strings.HasSuffix(path, suffix) {
			return do()
		}
		return nil
	})
}

// failOnce fails the next such call and counts all of them.
func (n *node) failOnce(op vfs.Op, suffix string, err error) *atomic.Int32 {
	var calls atomic.Int32
	n.on(op, suffix, func() error {
		if calls.Add(1) == 1 {
			return err
		}
		return nil
	})
	return &calls
}

// hold blocks such calls until release.
func (n *node) hold(op vfs.Op, suffix string) (release func()) {
	gate := make(chan struct{})
	n.on(op, suffix, func() error {
		<-gate
		return nil
	})
	release = sync.OnceFunc(func() { close(gate) })
	n.t.Cleanup(release)
	return release
}

func write(t *testing.T, p *ingest.Partition, data []byte) ingest.Receipt {
	t.Helper()
	receipt, err := p.Append(data)
	require.NoError(t, err)
	return receipt
}

// produce returns once the batch is acknowledged.
func produce(t *testing.T, p *ingest.Partition, data []byte) ingest.Receipt {
	t.Helper()
	receipt := write(t, p, data)
	require.NoError(t, p.Await(t.Context(), receipt.End))
	return receipt
}

// stored returns the bytes of all local segments.
func stored(t *testing.T, p *ingest.Partition) (data []byte) {
	t.Helper()
	for _, s := range p.Segments() {
		view, err := p.Find(s.Info().Base)
		require.NoError(t, err)
		span := view.Span(0, view.Size)
		part, err := span.Bytes()
		span.Release()
		require.NoError(t, err)
		data = append(data, part...)
	}
	return data
}

func values(t *testing.T, p *ingest.Partition) (values []string) {
	t.Helper()
	for _, record := range batchtest.Read(t, stored(t, p)) {
		values = append(values, record.Value)
	}
	return values
}

// locate returns the base offset of the batch that holds offset.
func locate(p *ingest.Partition, offset int64) (int64, error) {
	view, err := p.Find(offset)
	if err != nil {
		return 0, err
	}
	defer view.Close()
	_, header, err := view.Run().Locate(offset)
	if err != nil {
		return 0, err
	}
	return header.BaseOffset(), nil
}
