// Package tiering makes a partition one log across local disk, read cache and
// bucket: it uploads, releases, expires, compacts and reads.
//
// Invariants:
//   - A local segment is released only once the metadata in the bucket names its upload.
//   - Objects are immutable, and the catalog's commit alone gives them meaning.
//   - Once a rewrite is in the catalog, no local copy of its offsets is read.
//   - Nothing is written to or deleted from a bucket before it is known to be this cluster's.
//   - When a tier cannot answer, the result is an error that is worth a retry, never absence.
package tiering

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/maypok86/otter/v2"

	"firn/cache"
	"firn/ingest"
	"firn/internal/config"
	"firn/internal/telemetry"
	"firn/internal/vfs"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/cleaner"
	"firn/tiering/cut"
	"firn/tiering/point"
)

const (
	// indexMemoryBytes bounds the decoded indexes of segments in the bucket.
	indexMemoryBytes = 32 << 20
	// parallelLookups bounds the ranged reads of time lookups.
	parallelLookups = 16
	// parallelUploads bounds the segments that are uploaded at once, and uploadQueue those that wait.
	parallelUploads = 4
	uploadQueue     = 1024
	// maxJournalBytes is the journal's size on a disk of 4 GiB or more.
	maxJournalBytes = 128 << 20
)

// Options configure a Store.
type Options struct {
	Config *config.Broker
	FS     vfs.FS
	Meta   *meta.Store
	Bucket bucket.Bucket
	Logger *slog.Logger
	// ChunkBytes is the size of the cache's chunks in new uploads; 0 means DefaultChunkBytes.
	ChunkBytes int64
	// Cleaner holds the sizes that compaction works with.
	Cleaner cleaner.Limits
	// Abort is told of a producer whose open transaction keeps a short disk from
	// emptying. It may be nil, and must not block.
	Abort func(producer int64)
	// Evict is told when a later generation has taken the bucket over. It may be nil.
	Evict func(error)
	// SharesDisk says that the bucket is a folder on the data disk.
	SharesDisk bool
	// Syncs times the rounds of syncs.
	Syncs telemetry.Timer
}

// Store holds this node's partitions.
type Store struct {
	Options
	hot     *ingest.Store
	cache   *cache.Cache
	indexes *otter.Cache[string, *index]
	warn    warner
	lookups chan struct{}

	disk   diskPolicy
	diskMu sync.Mutex // keeps an old measurement from overtaking a new one

	syncMu   sync.RWMutex // held by Sync, and shared by followers that reshape their logs
	reshapes chan struct{}
	synced   *meta.View
	unsynced map[uuid.UUID]bool // the topics that this run has marked
	mu       sync.RWMutex
	logs     map[ingest.ID]*Log

	// started says that this run has registered.
	started bool

	claiming sync.Once
	claimed  chan struct{} // closed once the bucket is known to be this cluster's
	due      chan struct{} // asks for a round of maintenance
	uploads  chan *Log
	uploaded chan proposal // segments that are in the bucket and not yet in the catalog
	suspects chan auditRequest

	// TransactionLog holds back appends to that topic while a cut is taken.
	TransactionLog cut.Gate
	exposure       cut.Exposure
	keeper         atomic.Pointer[cut.Keeper] // of this node's latest term as the controller
	shipping       chan struct{}              // held during a shipment

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open recovers the data folder and checks that it matches the metadata.
func Open(o Options) (*Store, error) {
	o.ChunkBytes = cmp.Or(o.ChunkBytes, DefaultChunkBytes)
	space, err := o.FS.Space(o.Config.LogDir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		Options: o, disk: newDiskPolicy(o.Config, space.Total), warn: warner{logger: o.Logger},
		lookups: make(chan struct{}, parallelLookups), logs: map[ingest.ID]*Log{}, synced: meta.NewView(),
		claimed: make(chan struct{}), due: make(chan struct{}, 1), uploads: make(chan *Log, uploadQueue),
		unsynced: map[uuid.UUID]bool{}, reshapes: make(chan struct{}, parallelOpens), stop: func() {},
		shipping: make(chan struct{}, 1), suspects: make(chan auditRequest, 1), uploaded: make(chan proposal, uploadQueue),
		indexes: otter.Must(&otter.Options[string, *index]{
			MaximumWeight: indexMemoryBytes,
			Weigher: func(_ string, x *index) uint32 {
				return uint32(512 + 24*len(x.blocks) + 32*len(x.aborts) + len(x.State))
			},
			Executor: func(tidy func()) { tidy() },
		}),
	}
	if err := s.removeScratch(); err != nil {
		return nil, err
	}
	s.hot, err = ingest.OpenStore(ingest.Options{
		FS: o.FS, Dir: o.Config.LogDir, JournalBytes: min(maxJournalBytes, space.Total/32),
		Overdraft: s.disk.reserve / 2, ProducerExpiry: o.Config.ProducerExpiry, Log: o.Logger,
		MaxProducers: o.Config.Limits.ProducersPerPartition, Syncs: o.Syncs,
	})
	if err != nil {
		return nil, err
	}
	if err = checkFolders(o.Meta.View(), s.hot.Stored(), o.Config.LogDir); err == nil {
		s.cache, err = cache.Open(cache.Options{
			FS: o.FS, Dir: filepath.Join(o.Config.LogDir, "cache"), Bytes: s.disk.cache, Source: o.Bucket, Log: o.Logger,
		})
	}
	if err != nil {
		return nil, errors.Join(err, s.hot.Close())
	}
	return s, nil
}

// Start opens the partitions and starts the background work, once this node is
// registered. It fails if the bucket is the wrong one, but not if it is down.
func (s *Store) Start(ctx context.Context) error {
	publisher, mirror := &publisher{Store: s}, &mirror{Store: s, metadata: point.Metadata{Bucket: s.Bucket}}
	if !s.Config.Bucket.ReadOnly {
		if err := publisher.claimAtStart(ctx); err != nil {
			return err
		}
	}
	s.started = true
	s.dropMarks()
	s.reconcile(true)
	s.measureDisk()

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	start := func(jobs ...func(context.Context)) {
		for _, job := range jobs {
			s.workers.Go(func() { job(running) })
		}
	}
	start(s.follow, s.guardDisk, s.maintain, s.runCompaction, s.runRefills)
	if s.Config.Bucket.ReadOnly {
		err := mirror.begin(ctx)
		if err == nil {
			start(mirror.run)
		}
		return err
	}
	cut.Node{Ready: s.reflect, Note: s.note, Ship: s.ship, Gate: &s.TransactionLog, Exposure: &s.exposure, Keeper: s.keeper.Load}.Serve(s.Meta)
	start(func(ctx context.Context) { s.control(ctx, publisher) }, s.findClaim)
	if s.Evict != nil {
		start(s.watchClaim)
	}
	callAudit.Handle(s.Meta.Peers(), s.auditLocal)
	s.withBucket(running, s.runCommits)
	s.withBucket(running, s.runAudits)
	s.withBucket(running, s.followSuspects)
	for range parallelUploads {
		s.withBucket(running, s.runUploads)
	}
	s.awaitRefills(ctx)
	return nil
}

// Flush returns once a complete restore point has all that the cluster had committed before the call.
func (s *Store) Flush(ctx context.Context) error { return cut.Flush(ctx, s.Meta) }

// withBucket starts a worker that runs once the bucket is claimed.
func (s *Store) withBucket(ctx context.Context, work func(context.Context)) {
	s.workers.Go(func() {
		select {
		case <-s.claimed:
			work(ctx)
		case <-ctx.Done():
		}
	})
}

// Close stops the background work and leaves every partition synced.
func (s *Store) Close() error {
	s.stop()
	s.workers.Wait()
	err := errors.Join(s.cache.Close(), s.hot.Close())
	if err == nil && s.started {
		s.dropMarks()
	}
	return err
}

// Isolated reports what SetIsolated was told last.
func (s *Store) Isolated() bool { return s.hot.Isolated() }

// SetIsolated makes this node's leaders refuse writes, or take them again.
func (s *Store) SetIsolated(isolated bool) { s.hot.SetIsolated(isolated) }

// CaughtUp receives after a follower outside an ISR has caught up.
func (s *Store) CaughtUp() <-chan struct{} { return s.hot.CaughtUp() }
