package broker

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"firn/internal/config"
	"firn/tiering/bucket"
	"firn/tiering/point"
)

const (
	// firstLookTimeout is how long a first start waits to hear whether the bucket is in use.
	firstLookTimeout = 3 * time.Second
	// shipTimeout bounds how long a stop waits for the bucket.
	shipTimeout = 30 * time.Second
)

// OpenBucket opens the bucket that settings name. The caller passes it to bucket.Close.
func OpenBucket(ctx context.Context, where config.Bucket) (bucket.Bucket, error) {
	return bucket.Open(ctx, bucket.Options{
		URL: where.URL, Endpoint: where.Endpoint, Region: where.Region, Driver: where.Driver,
		CAFile: where.CAFile, SSE: where.SSE, KMSKey: where.KMSKey, UploadRate: where.UploadRate, DownloadRate: where.DownloadRate,
	})
}

func (b *Broker) openBucket(ctx context.Context) (bucket.Bucket, error) {
	store, err := OpenBucket(ctx, b.cfg.Bucket)
	if err == nil {
		b.onStop(infallible(func() { bucket.Close(store) }))
	}
	return store, err
}

// checkFirstStart stops a lone node from founding a cluster where the bucket has one, before it writes anything.
func (b *Broker) checkFirstStart(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(b.cfg.LogDir, "meta")); err == nil || !b.cfg.Cluster.Lone || b.cfg.Bucket.ReadOnly {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, firstLookTimeout)
	defer cancel()
	if inUse, _ := point.InUse(ctx, b.bucket); inUse { // a bucket that is down is checked before its first use
		return fmt.Errorf("%s holds a cluster, and %s does not; run firn restore to bring that cluster back, "+
			"set bucket.read.only=true to replay it, or give each cluster a bucket.url of its own", b.cfg.Bucket.URL, b.cfg.LogDir)
	}
	return nil
}

func (b *Broker) bucketSharesDisk() bool {
	var bucket, data syscall.Stat_t
	where, err := url.Parse(b.cfg.Bucket.URL)
	return err == nil && where.Scheme == "file" && syscall.Stat(where.Path, &bucket) == nil && syscall.Stat(b.cfg.LogDir, &data) == nil && bucket.Dev == data.Dev
}

// shipRest runs once this node takes no more writes.
func (b *Broker) shipRest() {
	if b.ousted || b.cfg.Bucket.ReadOnly || b.cfg.Bucket.MaxLag == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), shipTimeout)
	defer cancel()
	if err := b.logs.Flush(ctx); err != nil {
		b.logger.Warn("stopping without a complete restore point, so the newest records may be only on disk", "reason", err)
	}
}
