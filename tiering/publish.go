package tiering

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"firn/internal/clock"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

const (
	// publishPause lets changes that come close together share one object.
	publishPause = 250 * time.Millisecond
	// maxDeltas bounds the objects that follow a snapshot.
	maxDeltas = 256

	waitingForBucket = "cannot use the bucket; producing and local reads go on, and uploads wait"
)

// publisher keeps a copy of the metadata in the bucket, as a snapshot and deltas.
type publisher struct {
	*Store
	term         uint64 // in which this node is the controller
	hasChecked   bool   // the bucket, in that term
	needSnapshot bool
	renew        chan struct{} // asks for a snapshot, since what was published is damaged
}

// awaitClaim reports false if ctx ended first.
func (p *publisher) awaitClaim(ctx context.Context) bool {
	if p.hasChecked {
		return true
	}
	waiting := !p.hasClaim()
	if !p.retry(ctx, waitingForBucket, p.claim) {
		return false
	}
	if waiting {
		p.Logger.Info("the bucket is reachable")
	}
	return true
}

func (p *publisher) run(ctx context.Context) {
	for {
		v, outdated := p.Meta.Watch()
		if v.Index > v.Published.Index || p.needSnapshot {
			if !p.persist(ctx) || !clock.Sleep(ctx, publishPause) {
				return
			}
			continue
		}
		select {
		case <-outdated:
		case <-p.renew:
			p.needSnapshot = true
		case <-ctx.Done():
			return
		}
	}
}

// persist publishes once, and reports false if ctx ended first.
func (p *publisher) persist(ctx context.Context) bool {
	return p.retry(ctx, "cannot publish the metadata, so local segments are not released", p.publish)
}

func (p *publisher) publish(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, p.Config.Bucket.UploadTimeout)
	defer cancel()
	v := p.Meta.View()
	snapshot := p.needSnapshot || v.Published.Deltas >= maxDeltas

	// A snapshot grows with the catalog, so it goes through a file.
	path := filepath.Join(p.Config.LogDir, "publishing.tmp")
	spool, err := p.FS.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, spool.Close(), p.FS.Remove(path)) }()
	out := bufio.NewWriter(io.NewOffsetWriter(spool, 0))
	header, err := p.Meta.Export(out, snapshot)
	if err = errors.Join(err, out.Flush()); err != nil {
		return err
	}
	size, err := spool.Size()
	if err != nil {
		return err
	}
	if err := p.Bucket.Put(ctx, keys.Metadata(v.Cluster.Generation, header.Position, snapshot), bucket.Body{ReaderAt: spool, Size: size}); err != nil {
		return err
	}

	done := meta.Publication{Position: header.Position, Snapshot: header.Index}
	if !snapshot {
		done.Snapshot, done.Deltas = v.Published.Snapshot, v.Published.Deltas+1
	}
	if err := p.Meta.MarkPublished(ctx, done); err != nil {
		return err
	}
	p.needSnapshot = false
	return nil
}
