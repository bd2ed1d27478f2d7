package tiering_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/config"
	"firn/internal/vfs"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering"
	"firn/tiering/bucket"
	"firn/tiering/bucket/buckettest"
	"firn/tiering/cleaner"
)

const (
	dataDir     = "/data"
	deleteDelay = 3 * time.Second
	// patience is simulated time, as are all durations in these tests.
	patience = 2 * time.Minute
	// coldOnly is the topic setting that releases each segment as soon as it may.
	coldOnly = "local.retention.bytes=0"
)

var errOutage = errors.New("503 slow down")

// node is a broker without its listeners, on a simulated clock. Its partitions
// and its bucket are on disks in memory, and only the metadata is in real files.
type node struct {
	*tiering.Store // nil while it is stopped
	t              *testing.T
	settings       []string
	chunkBytes     int64
	cleaner        cleaner.Limits
	abort          func(producer int64)
	clusterID      string
	metaDir        string
	meta           *meta.Store
	disk           *vfs.Mem
	bucketDisk     *vfs.Mem
	// bucket is the node's way to objects, which is the test's own and never fails.
	bucket  *buckettest.Faulty
	objects bucket.Bucket
}

// simulate runs a test on a started node. It fails if a goroutine or an open file is left.
func simulate(t *testing.T, test func(t *testing.T, n *node), settings ...string) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, settings...)
		require.NoError(t, n.start())
		test(t, n)
	})
}

func newNode(t *testing.T, settings ...string) *node {
	n := &node{t: t, chunkBytes: 1000, clusterID: "ours", metaDir: t.TempDir(), settings: append([]string{
		"log.dirs=" + dataDir, "bucket.url=file:///bucket", "bucket.upload.timeout.ms=2000",
		fmt.Sprint("bucket.delete.delay.ms=", deleteDelay.Milliseconds()),
	}, settings...)}
	n.newDisk(64 << 20)
	n.useBucket(vfs.NewMem())
	t.Cleanup(func() {
		n.stop()
		require.Zero(t, n.disk.OpenFiles())
	})
	return n
}

func (n *node) newDisk(bytes int64) {
	n.disk = vfs.NewMem()
	n.disk.SetCapacity(bytes)
	require.NoError(n.t, vfs.MkdirAll(n.disk, dataDir))
}

func (n *node) useBucket(disk *vfs.Mem) {
	objects, err := bucket.Open(n.t.Context(), bucket.Options{URL: "file:///bucket", FS: disk})
	require.NoError(n.t, err)
	n.bucketDisk, n.objects, n.bucket = disk, objects, buckettest.NewFaulty(objects)
}

// start leaves the node stopped if it fails.
func (n *node) start() error {
	ctx := n.t.Context()
	cfg, err := config.Load(config.Sources{Set: n.settings})
	require.NoError(n.t, err)
	logger := slog.New(slog.NewTextHandler(n.t.Output(), nil))
	n.meta, err = meta.Open(ctx, meta.Options{Dir: n.metaDir, NodeID: 1, Log: logger})
	require.NoError(n.t, err)
	n.Store, err = tiering.Open(tiering.Options{
		Config: cfg, FS: n.disk, Meta: n.meta, Bucket: n.bucket, Logger: logger, ChunkBytes: n.chunkBytes, Cleaner: n.cleaner, Abort: n.abort,
	})
	if err == nil {
		n.update(func(v *meta.View) (meta.Change, error) {
			return controller.Register(v, meta.Broker{ID: 1}, n.clusterID, nil), nil
		})
		err = n.Start(ctx)
	}
	if err != nil {
		n.stop()
	}
	return err
}

func (n *node) stop() {
	if n.Store != nil {
		require.NoError(n.t, n.Close())
	}
	if n.meta != nil {
		require.NoError(n.t, n.meta.Close())
	}
	n.Store, n.meta = nil, nil
}

// restart runs the given steps while the node is stopped.
func (n *node) restart(meanwhile ...func()) {
	n.stop()
	for _, step := range meanwhile {
		step()
	}
	require.NoError(n.t, n.start())
}

// removing is a step that removes a folder of the data folder.
func (n *node) removing(folder string) func() {
	return func() { require.NoError(n.t, n.disk.RemoveAll(dataDir+"/"+folder)) }
}

func (n *node) update(decide func(*meta.View) (meta.Change, error)) {
	require.NoError(n.t, n.meta.Update(n.t.Context(), decide))
}

func (n *node) change(edit func(*meta.Change)) {
	n.update(func(*meta.View) (change meta.Change, _ error) {
		edit(&change)
		return change, nil
	})
	n.Sync()
}

// failBucket fails the calls whose "op key" starts with prefix, until mendBucket.
func (n *node) failBucket(prefix string) {
	n.bucket.SetHook(func(_ context.Context, op, key string) error {
		if strings.HasPrefix(op+" "+key, prefix) {
			return errOutage
		}
		return nil
	})
}

// segmentGets counts the node's reads of segments and indexes. It reads claims and points too.
func (n *node) segmentGets() int { return n.bucket.CountUnder("get", "segments/") }

func (n *node) mendBucket() { n.bucket.SetHook(nil) }

func (n *node) keys(prefix string) (keys []string) {
	for object, err := range n.objects.List(n.t.Context(), prefix) {
		require.NoError(n.t, err)
		keys = append(keys, object.Key)
	}
	return keys
}

func (n *node) object(key string) []byte {
	data, err := bucket.ReadAll(n.t.Context(), n.objects, key, 0, -1)
	require.NoError(n.t, err)
	return data
}

func (n *node) await(what string, done func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(n.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// idle lets every kind of background work come round several times, before a
// test checks that something has not happened.
func (n *node) idle() { time.Sleep(5 * deleteDelay) }

// topic has one partition, and remembers what was appended to it.
type topic struct {
	n       *node
	t       *testing.T
	id      uuid.UUID
	name    string
	batches []batch.Batch
}

func (n *node) create(name string, settings ...string) *topic {
	p := &topic{n: n, t: n.t, id: uuid.NewSHA1(uuid.Nil, fmt.Append(nil, n.meta.View().Index)), name: name}
	n.update(func(v *meta.View) (meta.Change, error) {
		return controller.CreateTopic(v, controller.NewTopic{ID: p.id, Name: name, Partitions: 1, Replicas: 1, Configs: p.configs(settings)})
	})
	return p
}

func (p *topic) configs(settings []string) map[string]string {
	var edits []config.Edit
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		edits = append(edits, config.Edit{Name: name, Value: &value})
	}
	configs, err := config.AlterTopic(nil, edits)
	require.NoError(p.t, err)
	return configs
}

// configure replaces the topic's settings.
func (p *topic) configure(settings ...string) {
	p.n.change(func(c *meta.Change) { c.PutTopic(meta.Topic{ID: p.id, Name: p.name, Configs: p.configs(settings)}) })
}

func (p *topic) log() *tiering.Log {
	l, err := p.n.Log(p.id, 0)
	require.NoError(p.t, err)
	return l
}

func (p *topic) hot() *ingest.Partition {
	hot, err := p.log().Hot()
	require.NoError(p.t, err)
	return hot
}

func (p *topic) bounds() tiering.Bounds {
	bounds, _, err := p.log().Bounds()
	require.NoError(p.t, err)
	return bounds
}

func (p *topic) catalog() (all []meta.Segment) {
	for segment, err := range p.n.meta.Segments(p.id, 0, 0) {
		require.NoError(p.t, err)
		all = append(all, segment)
	}
	return all
}

// produce returns once the batch is acknowledged.
func (p *topic) produce(data []byte) error {
	b, hot := batch.Batch(bytes.Clone(data)), p.hot()
	receipt, err := hot.Append(b)
	if err == nil {
		err = hot.Await(p.t.Context(), receipt.End)
	}
	if err == nil {
		p.batches = append(p.batches, b)
	}
	return err
}

// record is a batch of one record with the present time.
func record(size int) []byte {
	return batchtest.Spec{Records: []batchtest.Record{{Time: time.Now().UnixMilli(), Value: strings.Repeat("x", size)}}}.Build()
}

// write appends records of 500 bytes, two of which make a chunk.
func (p *topic) write(records int) {
	for range records {
		require.NoError(p.t, p.produce(record(500)))
	}
}

// fill writes and seals segments of ten records each.
func (p *topic) fill(segments int) *topic {
	for range segments {
		p.write(10)
		require.NoError(p.t, p.hot().Roll())
	}
	return p
}

func (p *topic) awaitUploaded(end int64) *topic {
	p.t.Helper()
	p.n.await(fmt.Sprint(p.name, " is uploaded to ", end), func() bool { return p.bounds().TieredEnd >= end })
	return p
}

func (p *topic) awaitReleased(end int64) *topic {
	p.t.Helper()
	p.n.await(fmt.Sprint(p.name, " is released to ", end), func() bool { return p.hot().Segments()[0].Info().Base >= end })
	return p
}

// fetch is a long poll. It returns whole batches, and whether more follow.
func (p *topic) fetch(want batch.Want) (data []byte, more bool, err error) {
	wake := make(chan struct{}, 1)
	for deadline := time.After(patience); ; {
		slice, err := p.log().Read(p.t.Context(), want, wake)
		if err != nil || slice.Records.Len == 0 && (slice.More || want.From >= slice.HighWatermark) {
			slice.Records.Release()
			return nil, slice.More, err
		}
		if slice.Records.Len > 0 {
			defer slice.Records.Release()
			data, err = slice.Records.Bytes()
			return data, slice.More, err
		}
		select {
		case <-wake:
		case <-deadline:
			p.t.Fatalf("nothing woke the reader of offset %d", want.From)
		}
	}
}

func everythingFrom(offset int64) batch.Want {
	return batch.Want{From: offset, MaxBytes: math.MaxInt32, AtLeastOne: true}
}

// requireIntact replays the log as a consumer does, with retries, and requires
// every batch that was appended from the offset start on.
func (p *topic) requireIntact(start int64) {
	p.t.Helper()
	require.Equal(p.t, start, p.bounds().Start)
	want := p.from(start)
	for len(want) > 0 {
		var data []byte
		p.n.await("the bucket can be read", func() bool {
			var err error
			if data, _, err = p.fetch(everythingFrom(want[0].BaseOffset())); !errors.Is(err, tiering.ErrCold) {
				require.NoError(p.t, err)
			}
			return err == nil
		})
		require.NotEmpty(p.t, data)
		want = requirePrefix(p.t, want, data)
	}
}

// from returns the appended batches that end after offset.
func (p *topic) from(offset int64) []batch.Batch {
	for i, b := range p.batches {
		if b.EndOffset() > offset {
			return p.batches[i:]
		}
	}
	return nil
}

// requirePrefix requires data to be the first few of want, and returns the others.
func requirePrefix(t *testing.T, want []batch.Batch, data []byte) []batch.Batch {
	for len(data) > 0 {
		require.NotEmpty(t, want, "too many batches")
		require.True(t, bytes.HasPrefix(data, want[0]), "the batch at offset %d differs", want[0].BaseOffset())
		data, want = data[len(want[0]):], want[1:]
	}
	return want
}
